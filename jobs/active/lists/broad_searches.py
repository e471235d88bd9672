"""Reads the first rows of a search that finds much of a long History, without counting the rest.

Counting means reading every match, which takes a second for a million. The first page needs only
the newest entries, so a list shows that at once and gets its counts with the next refresh.
"""

from datetime import datetime

from django.db.models import QuerySet

from jobs.active.lists.array_matches import ArrayMatches
from jobs.active.lists.matching import Matching
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue

# A search is broad if it finds more than a page among this many of the newest entries.
RECENT_ENTRIES = 30_000


def first_rows(matching: Matching, length: int) -> tuple[list[QueueEntry], ArrayMatches] | None:
    """Return a broad search's first `length` rows and their arrays' matches, or else None."""
    if matching.active or matching.filters.sort_or_default(active=False) != "-ended":
        return None
    if not (matching.may_be_broad_search and (since := start_of_recent())):
        return None
    recent = _ended_since(QueueEntry.with_batches.filter(in_queue(False)), since)
    arrays = ArrayMatches(matching)
    arrays.count(recent.filter(is_batch=True).values_list("key", flat=True))
    rows = list(_ended_since(matching.rows(arrays.tasks, are_many=True), since)[: length + 1])
    return (rows[:length], arrays) if len(rows) > length else None


def start_of_recent() -> datetime | None:
    ended = QueueEntry.with_batches.filter(in_queue(False)).annotate(end=ENDED_OR_NOTICED_AT)
    ends = ended.order_by("-end").values_list("end", flat=True)
    return next(iter(ends[RECENT_ENTRIES : RECENT_ENTRIES + 1]), None)


def _ended_since(entries: QuerySet[QueueEntry], since: datetime) -> QuerySet[QueueEntry]:
    return entries.alias(end=ENDED_OR_NOTICED_AT).filter(end__gte=since)
