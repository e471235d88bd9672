"""The API's routes that list a run's legs, and the jobs that it has submitted."""

from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.composer import selectors
from jobs.composer.markers import leg_table
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.states import State

router = Router(tags=["jobs"])


class LegOut(Schema):
    task: int | None = Field(description="Null unless the job is an array")
    number: int
    node: str
    started_at: datetime
    ended_at: datetime | None
    state: State
    outcome: str = Field(description="In words, such as “Continued”")


class ChildJobOut(Schema):
    scheduler_id: str
    parent_id: str = Field(description="The scheduler's id of the job that submitted it")
    entry_key: int | None = Field(description="Its key in the queue, if a poll has seen it")
    name: str
    state: State
    cause: str
    exit_code: int | None
    submitted_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


@router.get("jobs/{int:id}/runs/{int:number}/legs", response=Items[LegOut])
def list_legs(request: UserRequest, id: int, number: int, window: Query[Window]) -> Any:
    """List the legs of a run that has the option `continue_times`."""
    return items(leg_table.rows(selectors.get_run(request.user, id, number)), window)


@router.get("jobs/{int:id}/runs/{int:number}/children", response=Items[ChildJobOut])
def list_children(request: UserRequest, id: int, number: int, window: Query[Window]) -> Any:
    """List the jobs that a run's job has submitted, and those that they have submitted."""
    return items(selectors.get_run(request.user, id, number).children.all(), window)
