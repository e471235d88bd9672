"""Reads the first rows of a search that finds much of a long History, without counting the rest.

Counting means reading every match, which takes a second for a million. The first page needs only
the newest entries, so a list shows that at once and gets its counts with the next refresh.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Case, QuerySet, When

from jobs.active.lists.array_matches import ArrayMatches
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import FEW_ROWS
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue

# A search is broad if it finds more than a page among this many of the newest entries.
RECENT_ENTRIES = 30_000


def first_rows(matching: Matching, length: int) -> tuple[list[QueueEntry], ArrayMatches] | None:
    """Return a broad search's first `length` rows and their arrays' matches, or else None."""
    if matching.active or matching.filters.sort_or_default(active=False) != "-ended":
        return None
    if not (matching.may_find_more_than(FEW_ROWS) and (since := start_of_recent())):
        return None

    # The plain jobs alone tell how far back the page can reach.
    ends = list(_rows_since(matching, (), since).values_list("end", flat=True)[: length + 1])
    if len(ends) <= length:
        return None
    array_key = Case(When(is_batch=True, then="key"))
    keys = _newest_first().filter(end__gte=ends[-1]).values_list(array_key, flat=True)
    arrays = ArrayMatches(matching)
    arrays.count(set(keys) - {None})
    return list(_rows_since(matching, arrays.tasks, ends[-1])[:length]), arrays


def _rows_since(matching: Matching, arrays: Iterable[int], since: datetime) -> QuerySet[Any]:
    rows = matching.rows(arrays, are_many=True).annotate(end=ENDED_OR_NOTICED_AT)
    return rows.filter(end__gte=since)


def start_of_recent() -> datetime | None:
    ends = _newest_first().values_list("end", flat=True)
    return next(iter(ends[RECENT_ENTRIES : RECENT_ENTRIES + 1]), None)


def _newest_first() -> QuerySet[Any]:
    ended = QueueEntry.with_batches.filter(in_queue(False)).annotate(end=ENDED_OR_NOTICED_AT)
    return ended.order_by("-end")
