from typing import Any

from ninja import Query, Router

from jobs.active.access.viewer import Viewer
from jobs.active.api.schemas import EntryOut
from jobs.active.api.viewers import watching
from jobs.active.entries import lookup
from jobs.active.history import backfill
from jobs.active.lists import grouping
from jobs.active.lists.filters import Filters
from jobs.active.lists.grouping import By, Group
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import Rows
from jobs.active.models import QueueEntry
from jobs.clusters.status import data_age
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest

router = Router(tags=["queue"])


def _caught_up(request: UserRequest) -> Viewer:
    viewer = Viewer(request.user)
    backfill.catch_up(viewer, data_age.watch(viewer.clusters.values(), viewer.statuses))
    return viewer


def _listed(matching: Matching, window: Window) -> dict[str, Any]:
    listed = items(matching.rows(), window, matching.as_listed)
    arrays = [entry for entry in listed["items"] if entry.is_batch]
    if arrays and matching.filters.is_narrowed:
        rows = Rows(matching)
        for entry in arrays:
            entry.matching_tasks = rows.matching_tasks(entry)
    return listed


@router.get("queue", response=Items[EntryOut])
def list_queue(request: UserRequest, filters: Query[Filters], window: Query[Window]) -> Any:
    return _listed(Matching(filters, watching(request), active=True), window)


@router.get("history", response=Items[EntryOut])
def list_history(request: UserRequest, filters: Query[Filters], window: Query[Window]) -> Any:
    return _listed(Matching(filters, _caught_up(request), active=False), window)


@router.get("queue/counts", response=Items[Group])
def count_queue(
    request: UserRequest, by: By, filters: Query[Filters], window: Query[Window]
) -> Any:
    return items(grouping.count_by(by, filters, watching(request), active=True), window)


@router.get("history/counts", response=Items[Group])
def count_history(
    request: UserRequest, by: By, filters: Query[Filters], window: Query[Window]
) -> Any:
    return items(grouping.count_by(by, filters, _caught_up(request), active=False), window)


@router.get("queue/{cluster}/{id}", response=EntryOut)
def get_entry(request: UserRequest, cluster: str, id: str) -> QueueEntry:
    return lookup.find(watching(request), cluster, id)
