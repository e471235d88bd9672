"""The user's held jobs, grouped by what holds them, for the panel above Active Jobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Min, Q, QuerySet, Sum

from jobs.active.access.viewer import Viewer
from jobs.active.explanations import reasons
from jobs.active.explanations.reasons import Explanation
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.models import EntryCount
from jobs.prepared_queries import PreparedWhere
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State


@dataclass(frozen=True)
class Hold:
    """The user's tasks that are held for one reason."""

    obstacle: str
    explanation: Explanation
    example: str  # The scheduler's own reason for one of the tasks.
    tasks: int
    can_be_released: bool


def own_holds(filters: Filters, viewer: Viewer) -> list[Hold]:
    """Return the user's held tasks that match the filters, the largest group first.

    They are grouped by obstacle, because a scheduler's words for one cause may differ from job to
    job.
    """
    own = filters.model_copy(update={"scope": "mine", "state": State.HELD})
    held = Matching(own, viewer, active=True)
    groups: Iterable[Any]
    if (stored_counts := held.stored_counts()) is None:
        found = held.tasks().values_list("obstacle")
        groups = found.annotate(Min("reason"), tasks_held=Sum(held.task_count))
    else:
        groups = _held_by_obstacle(stored_counts)
    holds = []
    for obstacle, example, tasks in groups:
        is_known = obstacle not in ("", Obstacle.UNKNOWN)
        explanation = reasons.OBSTACLES[obstacle] if is_known else reasons.HELD
        can_be_released = obstacle != Obstacle.HELD_BY_OPERATOR or viewer.is_admin
        holds.append(Hold(obstacle, explanation, example, int(tasks), can_be_released))
    return sorted(holds, key=lambda each: -each.tasks)


@PreparedWhere
def _held_by_obstacle(stored_counts: Q) -> QuerySet[Any, Any]:
    held = EntryCount.objects.filter(stored_counts, state=State.HELD, is_batch=False)
    return held.values_list("obstacle").annotate(Min("example"), Sum("tasks"))
