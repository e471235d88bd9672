"""Reads a page of a long History from the index of its column, without sorting the other rows."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, F, OrderBy, OuterRef, Q, QuerySet

from jobs.active.entries import entry_counts
from jobs.active.lists.columns import COLUMNS
from jobs.active.lists.matching import Matching
from jobs.active.models import EntryCount, QueueEntry, history_order
from jobs.active.models.indexing import INDEXED_CHARACTERS, UNKNOWN, unindexed


def keys(
    matching: Matching, rows: QuerySet[QueueEntry], part: slice, *, from_end: bool = False
) -> list[int] | None:
    """Return the keys of a part of the list's `rows`, or None if they have to be sorted.

    This passes over the jobs that are not in the list, so it is only for a list of many rows.
    """
    filters, counts = matching.filters, matching.stored_counts()
    sort = filters.sort_or_default(active=False)
    column = sort.removeprefix("-")
    if matching.active or counts is None or not (sort_keys := history_order.ORDERS.get(column)):
        return None
    entries = QueueEntry.with_batches.filter(history_order.INDEXED).annotate(value=sort_keys[0])
    # `rows` has these conditions too, but here they are tested in the index.
    if filters.fold:
        entries = entries.filter(unindexed(Q(batch=None)))
    if filters.state:
        entries = entries.filter(unindexed(Q(state=filters.state)))
    if filters.cluster:
        entries = entries.filter(unindexed(Q(cluster=filters.cluster)))
    if filters.is_narrowed or not matching.is_everyones:
        # An array is sorted by its own value, which none of its matching tasks need have.
        by_value = not (filters.fold and matching.looks_at_tasks)
        entries = _like_counted(entries, EntryCount.objects.filter(counts), column, by_value)
    descending = sort.startswith("-") != from_end
    listed = entries.filter(Exists(rows.filter(key=OuterRef("key")))).values_list("key", "value")
    sections = [listed.order_by(*(OrderBy(each, descending) for each in (*sort_keys, F("key"))))]
    if COLUMNS[column].may_be_unknown:
        # Unknown values come last in both directions, and an index has them at one end only.
        sections = [sections[0].filter(value__lt=UNKNOWN), sections[0].filter(value__gte=UNKNOWN)]
    found = _slice_of(sections[::-1] if from_end else sections, part.start, part.stop)
    # An index has only the beginning of a long text, which may not settle the order.
    is_cut = any(isinstance(value, str) and len(value) >= INDEXED_CHARACTERS for _, value in found)
    return None if is_cut else [key for key, _ in found]


def _like_counted(
    entries: QuerySet[Any], counts: QuerySet[EntryCount], column: str, by_value: bool
) -> QuerySet[Any]:
    """Narrow the entries to the counts' owners, and to their values if they have the column."""
    is_counted = by_value and column in (*entry_counts.COUNTED_BY, "cluster")
    value = history_order.ORDERS[column][0] if is_counted else F("user")
    pairs = counts.annotate(value=value).values_list("user", "value").distinct()
    owners, values = {user for user, _ in pairs}, {value for _, value in pairs}
    entries = entries.filter(unindexed(Q(user__in=owners)))
    # If an expression may have only one value, SQLite does not see that its index gives the order.
    return entries.filter(value__in={*values, ""}) if is_counted else entries


def _slice_of(sections: Collection[QuerySet[Any, Any]], start: int, stop: int) -> list[Any]:
    """Return a slice of the rows that the sections have one after the other."""
    found: list[Any] = []
    for section in sections:
        found += (rows := list(section[start:stop]))
        if len(rows) == stop - start:
            break
        length = section[:start].count() if start and not rows else start + len(rows)
        start, stop = max(start - length, 0), stop - length
    return found
