"""The API's routes that list, count and look up the entries of the queue and of History."""

from typing import Any

from django.db.models import Sum
from ninja import Query, Router

from jobs.active.access.viewer import Viewer
from jobs.active.api.schemas import EntryOut
from jobs.active.api.viewers import watching_viewer
from jobs.active.entries import entry_counts, lookup
from jobs.active.history import backfill
from jobs.active.lists import grouping, paging, sorted_history
from jobs.active.lists.filters import Filters, HistoryFilters
from jobs.active.lists.grouping import Group, GroupBy
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import PagedRows
from jobs.active.models import EntryCount, QueueEntry
from jobs.clusters.status import data_age
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest

router = Router(tags=["queue"])


def _history_viewer(request: UserRequest) -> Viewer:
    """Return the request's viewer, and have their past jobs read from accounting if it is due."""
    viewer = Viewer(request.user)
    backfill.catch_up(viewer, data_age.watch(viewer.clusters.values(), viewer.statuses))
    return viewer


def _stored_count(matching: Matching) -> int | None:
    """Return the length of the list, if the stored counts have it and are up to date."""
    counts = matching.stored_counts()
    if counts is None or not entry_counts.are_current():
        return None
    if matching.filters.fold:
        return len(PagedRows(matching))
    tasks = EntryCount.objects.filter(counts, is_batch=False)
    if state := matching.filters.state:
        tasks = tasks.filter(state=state)
    return int(tasks.aggregate(total=Sum("entries", default=0))["total"])


def _list_window(matching: Matching, window: Window) -> dict[str, Any]:
    """Return one window of the list, noting for each array how many of its tasks match."""
    entries, count = matching.rows(), _stored_count(matching)
    if count and count > paging.FEW_ROWS:
        part = slice(window.offset, window.offset + window.limit)
        if (keys := sorted_history.keys(matching, entries, part)) is not None:
            entries = QueueEntry.with_batches.filter(key__in=keys)
            entries = matching.filters.sorted(entries, active=False)
            window = Window(limit=window.limit, offset=0)
    listed = items(entries, window, matching.as_listed, count)
    arrays = [entry for entry in listed["items"] if entry.is_batch]
    if arrays and matching.filters.is_narrowed:
        rows = PagedRows(matching)
        for entry in arrays:
            entry.matching_tasks = rows.arrays.of(entry)
    return listed


@router.get("queue", response=Items[EntryOut])
def list_queue(request: UserRequest, filters: Query[Filters], window: Query[Window]) -> Any:
    return _list_window(Matching(filters, watching_viewer(request), active=True), window)


@router.get("history", response=Items[EntryOut])
def list_history(
    request: UserRequest, filters: Query[HistoryFilters], window: Query[Window]
) -> Any:
    return _list_window(Matching(filters, _history_viewer(request), active=False), window)


@router.get("queue/counts", response=Items[Group])
def count_queue(
    request: UserRequest, by: GroupBy, filters: Query[Filters], window: Query[Window]
) -> Any:
    return items(grouping.count_by(by, filters, watching_viewer(request), active=True), window)


@router.get("history/counts", response=Items[Group])
def count_history(
    request: UserRequest, by: GroupBy, filters: Query[HistoryFilters], window: Query[Window]
) -> Any:
    return items(grouping.count_by(by, filters, _history_viewer(request), active=False), window)


@router.get("queue/{cluster}/{id}", response=EntryOut)
def get_entry(request: UserRequest, cluster: str, id: str) -> QueueEntry:
    return lookup.find(watching_viewer(request), cluster, id)
