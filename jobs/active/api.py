from datetime import datetime
from typing import Any, Literal

from ninja import Field, Query, Router, Schema, Status

from jobs.active import actions, lookup
from jobs.active.filters import Filters
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters import health
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.states import State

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
    exit_code: int | None
    task_count: int
    task_counts: dict[State, int] = Field(description="Of an array or batch as a whole, by state")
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
    site: str
    facts: dict[str, str] = Field(description="For reading. The labels differ by scheduler")

    @staticmethod
    def resolve_batch(entry: QueueEntry) -> str | None:
        return entry.submission_id if entry.batch_id else None

    @staticmethod
    def resolve_facts(entry: QueueEntry) -> dict[str, str]:
        return dict(entry.facts)


def _viewer(request: UserRequest) -> Viewer:
    viewer = Viewer(request.user)
    health.watch(viewer.clusters.values())
    return viewer


@router.get("queue", response=Items[EntryOut])
def list_queue(request: UserRequest, filters: Query[Filters], window: Query[Window]) -> Any:
    return items(filters.apply(_viewer(request), active=True), window)


@router.get("history", response=Items[EntryOut])
def list_history(request: UserRequest, filters: Query[Filters], window: Query[Window]) -> Any:
    return items(filters.apply(_viewer(request), active=False), window)


@router.get("queue/{cluster}/{id}", response=EntryOut)
def get_entry(request: UserRequest, cluster: str, id: str) -> QueueEntry:
    return lookup.find(_viewer(request), cluster, id)


@router.post("queue/{cluster}/{id}/{action}", response={202: EntryOut})
def act_on_entry(
    request: UserRequest,
    cluster: str,
    id: str,
    action: Literal["stop"],
    key: int | None = None,
) -> Any:
    """With `key`, it acts only on that entry. An array's id stands for all its tasks."""
    viewer = _viewer(request)
    entry = lookup.find_to_act_on(viewer, cluster, id, key)
    actions.request_stop(entry, viewer)
    return Status(202, entry)
