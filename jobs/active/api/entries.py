from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.history import past_jobs
from jobs.active.lists import grouping
from jobs.active.lists.filters import Filters
from jobs.active.lists.grouping import By, Group
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import Rows
from jobs.active.models import QueueEntry
from jobs.clusters.status import data_age
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.states import State

router = Router(tags=["queue"])


class EntryOut(Schema):
    key: int
    id: str = Field(validation_alias="scheduler_id")
    cluster: str
    name: str
    user: str
    group: str
    account: str
    queue: str
    state: State
    native_state: str
    reason: str
    cause: str
    obstacle: str = Field(description="What keeps it waiting, the same for every scheduler")
    exit_code: int | None
    signal: int | None
    task_count: int
    task_counts: dict[State, int] = Field(description="Of an array or batch as a whole, by state")
    matching_tasks: int | None = Field(
        None, description="Of an array in a folded list: how many tasks match, if only some do"
    )
    batch: str | None = Field(description="Of a task: the id of its array or batch")
    nodes: str
    node_count: int | None
    cpus: int | None
    memory_bytes: int | None
    gpus: int | None
    time_limit_seconds: int | None
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    wait_seconds: int | None
    run_seconds: int | None
    cpu_seconds: int | None
    peak_memory_bytes: int | None
    efficiency: float | None = Field(description="The share of its cores' time that it used")
    site: str
    facts: dict[str, str] = Field(description="For reading. The labels differ by scheduler")

    @staticmethod
    def resolve_batch(entry: QueueEntry) -> str | None:
        return entry.submission_id if entry.batch_id else None

    @staticmethod
    def resolve_facts(entry: QueueEntry) -> dict[str, str]:
        return dict(entry.facts)


def watching(request: UserRequest) -> Viewer:
    viewer = Viewer(request.user)
    data_age.watch(viewer.clusters.values(), viewer.statuses)
    return viewer


def _caught_up(request: UserRequest) -> Viewer:
    viewer = Viewer(request.user)
    past_jobs.catch_up(viewer, data_age.watch(viewer.clusters.values(), viewer.statuses))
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
