"""Filters and sorts a user's jobs, in the same way for My Jobs, its actions and the API."""

from typing import Annotated, Any, Literal

from django.contrib.auth.models import User
from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Coalesce, Length, Lower, NullIf
from pydantic import BaseModel, Field

from jobs.composer import selectors
from jobs.composer.models import Job
from jobs.composer.projects import grouping
from scheduler.model.states import State

ProjectKey = Annotated[int, Field(ge=1, lt=2**63)] | Literal["none"]
# What is under way comes first, and then what needs attention.
_STATE_ORDER = [State.RUNNING, State.SUSPENDED, State.SUBMITTING, State.QUEUED, State.BLOCKED]
_STATE_ORDER += [State.HELD, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
_ID = NullIf("current_run__scheduler_id", Value(""))
_ORDERS: dict[str, list[Any]] = {
    "name": [Lower("name")],
    "project": [Lower("project__name")],
    "cluster": [F("cluster")],
    "id": [Length(_ID), _ID],  # Ids are text, in which 10 would come before 9.
    "state": [
        Case(
            *(When(shown_state=state, then=place) for place, state in enumerate(_STATE_ORDER)),
            default=len(_STATE_ORDER),
        )
    ],
    "updated": [F("updated_at")],
}
Sort = Annotated[str, Field(pattern=f"^(-?({'|'.join(_ORDERS)}))?$")]


class JobFilter(BaseModel):
    q: str = ""
    state: str = ""
    project: ProjectKey | None = None
    archived: bool | None = None  # With None, jobs match whether they are archived or not.


def matching(user: User, wanted: JobFilter) -> QuerySet[Job]:
    jobs = selectors.search(user, wanted.q, wanted.state)
    if wanted.project == "none":
        jobs = jobs.filter(project=None)
    elif wanted.project:
        jobs = jobs.filter(project=grouping.get(user, wanted.project))
    return jobs if wanted.archived is None else jobs.filter(is_archived=wanted.archived)


def in_order(jobs: QuerySet[Job], sort: str) -> QuerySet[Job]:
    """Sort the jobs by a column, which a leading minus reverses. Empty cells always come last."""
    keys = [
        key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True)
        for key in _ORDERS.get(sort.removeprefix("-"), ())
    ]
    state = Coalesce(NullIf("tasks_state", Value("")), "current_run__state")
    return jobs.alias(shown_state=state).order_by(*keys, "-used_at", "-pk")
