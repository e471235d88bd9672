"""Reads what the tasks of many batches add up to, in a few queries for all of them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Max, Min, Q, Sum

from jobs.active.entries import in_lookup
from jobs.active.mirror import departed_tasks
from jobs.active.models import QueueEntry

# A batch takes these fields from the first task that is in the batch's state.
COPIED_FROM_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
COPIED_FROM_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory", "obstacle"]


class TaskGroup(NamedTuple):
    """The entries of one batch that are in the same state."""

    state: str
    is_inferred: bool  # The scheduler has not reported them.
    tasks: int
    batch_size: int | None
    first_key: int
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    efficiency_total: float | None
    with_efficiency: int
    being_stopped: int


class Place(NamedTuple):
    """Where some of a batch's tasks wait, run or ran."""

    queue: str
    site: str
    nodes: str
    is_active: bool


@dataclass
class BatchTasks:
    groups: list[TaskGroup] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    first_by_state: dict[str, dict[str, Any]] = field(default_factory=dict)  # `COPIED_FROM_TASK`


def of_batches(keys: Collection[int]) -> dict[int, BatchTasks]:
    """Return the tasks of each of a few hundred batches, by the batch's key."""
    found: dict[int, BatchTasks] = defaultdict(BatchTasks)
    tasks = QueueEntry.objects.filter(batch__in=in_lookup.of_keys(keys))
    kinds = tasks.annotate(is_inferred=departed_tasks.INFERRED)
    for key, *group in kinds.values_list("batch", "state", "is_inferred").annotate(
        Sum("task_count"),
        Max("batch_size"),
        Min("key"),
        Min("submitted_at"),
        Min("started_at"),
        Max("ended_at"),
        Sum("efficiency"),
        Count("efficiency"),
        being_stopped=Count("key", filter=Q(is_active=True, was_stopped=True)),
    ):
        found[key].groups.append(TaskGroup._make(group))
    for key, *place in tasks.values_list("batch", *Place._fields).distinct():
        found[key].places.append(Place._make(place))
    first_keys = [group.first_key for each in found.values() for group in each.groups]
    first_tasks = QueueEntry.objects.filter(key__in=in_lookup.of_keys(first_keys)).order_by("-key")
    for task in first_tasks.values("batch", "state", *COPIED_FROM_TASK):
        found[task.pop("batch")].first_by_state[task.pop("state")] = task
    return found
