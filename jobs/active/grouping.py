"""The jobs of a list, counted by one of their properties."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from django.db.models import Count, F, Min, Sum
from django.db.models.functions import Coalesce

from jobs.active import explanations
from jobs.active.explanations import Explanation
from jobs.active.filters import REASON, Filters
from jobs.active.viewer import Viewer
from jobs.pages.states import CAUSES
from scheduler.obstacles import Obstacle
from scheduler.states import Cause, State

By = Literal["user", "account", "queue", "state", "site", "reason"]
WAYS: tuple[By, ...] = get_args(By)
MOST_GROUPS = 10_000


@dataclass(frozen=True)
class Group:
    value: str
    jobs: int
    tasks: int


def label_of(by: By, value: str) -> str:
    """A failed job's reason is its cause."""
    is_cause = by == "reason" and value in list(Cause)
    return f"Failed: {CAUSES.get(value, value.replace('_', ' '))}" if is_cause else value


@dataclass(frozen=True)
class Hold:
    obstacle: str
    explanation: Explanation
    example: str  # the scheduler's words for one of them
    tasks: int
    can_be_released: bool


def count_by(by: By, filters: Filters, viewer: Viewer, *, active: bool) -> list[Group]:
    found = filters.model_copy(update={"fold": False}).apply(viewer, active=active).order_by()
    # An array counts as one job in each group that one of its tasks is in.
    groups = found.values(value=REASON if by == "reason" else F(by)).annotate(
        jobs=Count(Coalesce("batch", "key"), distinct=True), total=Sum("task_count")
    )
    largest = groups.order_by("-total", "value").values_list("value", "jobs", "total")
    return [Group(value, jobs, int(tasks)) for value, jobs, tasks in largest[:MOST_GROUPS]]


def own_holds(filters: Filters, viewer: Viewer) -> list[Hold]:
    """By what holds them, since a scheduler's words for it may differ from job to job."""
    held = filters.model_copy(update={"fold": False, "scope": "mine", "state": State.HELD})
    groups: Iterable[Any]
    if (census := held.census(viewer, active=True)) is None:
        found = held.apply(viewer, active=True).order_by().values_list("obstacle")
        groups = found.annotate(Min("reason"), Sum("task_count"))
    else:
        counted = census.filter(state=State.HELD).values_list("obstacle")
        groups = counted.annotate(Min("example"), Sum("tasks"))
    holds = []
    for obstacle, example, tasks in groups:
        is_known = obstacle not in ("", Obstacle.UNKNOWN)
        explanation = explanations.OBSTACLES[obstacle] if is_known else explanations.HELD
        can_be_released = obstacle != Obstacle.HELD_BY_OPERATOR or viewer.is_admin
        holds.append(Hold(obstacle, explanation, example, int(tasks), can_be_released))
    return sorted(holds, key=lambda each: -each.tasks)
