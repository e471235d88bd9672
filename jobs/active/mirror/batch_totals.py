"""Sums up the tasks of an array or other batch in the batch's own entry."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Avg, Exists, Max, Min, OuterRef, Q, QuerySet, Sum

from jobs.active.entries import entry_counts, from_records
from jobs.active.mirror import departed_tasks
from jobs.active.models import Action, QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.prepared_queries import Prepared
from scheduler.model.controls import Control
from scheduler.model.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# These fields are copied from the first task that is in the batch's state.
COPIED_FROM_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
COPIED_FROM_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory", "obstacle"]
# The limit on the different node lists, or sites, in a batch's search text.
MAX_SEARCHED_VALUES = 500


class TaskTotals(NamedTuple):
    """The number of a batch's tasks in each state."""

    seen: dict[str, int]  # Only the tasks that the scheduler has reported.
    counts: dict[str, int]  # All tasks, including those that left without a record.
    is_size_known: bool  # The scheduler has said how many tasks the batch has.

    @property
    def is_over(self) -> bool:
        return not any(state in self.counts for state in QUEUE_STATES)

    @property
    def unexplained(self) -> int:
        """Return how many tasks have left the queue without any record of how they ended."""
        return self.counts.get(State.ENDED, 0) - self.seen.get(State.ENDED, 0)


def mark_stale(rows: QuerySet[QueueEntry]) -> None:
    """Mark the stored counts and the batches of these entries as out of date.

    Code that changes or deletes entries must call this in the same transaction.
    """
    found = list(rows.values_list("cluster", "key", "batch"))
    entry_counts.mark_keys_stale((cluster_id, key) for cluster_id, key, _ in found)
    QueueEntry.with_batches.filter(key__in={batch for *_, batch in found if batch}).update(
        digest=""
    )


def sum_up_stale(cluster: Cluster, delay: timedelta, now: datetime) -> set[str]:
    """Sum up the cluster's stale batches, and return their submission ids.

    `delay` is the time by which the scheduler's accounting may be late.
    """
    return _sum_up(cluster, _stale_batches(cluster.id), delay, now)


def sum_up(
    cluster: Cluster, batches: QuerySet[QueueEntry], delay: timedelta, now: datetime
) -> set[str]:
    """Sum up these batches, and return their submission ids."""
    return _sum_up(cluster, list(_with_ended_ranges(batches)), delay, now)


@Prepared
def _stale_batches(cluster_id: str) -> QuerySet[Any]:
    stale = QueueEntry.with_batches.filter(cluster=cluster_id, is_batch=True, digest="")
    return _with_ended_ranges(stale)


def _with_ended_ranges(batches: QuerySet[QueueEntry]) -> QuerySet[Any]:
    ended_ranges = QueueEntry.objects.filter(batch=OuterRef("key"), is_range=True, is_active=False)
    return batches.annotate(has_ended_ranges=Exists(ended_ranges))


def _sum_up(cluster: Cluster, stale: list[Any], delay: timedelta, now: datetime) -> set[str]:
    for batch in stale:
        with transaction.atomic():
            if batch.has_ended_ranges:
                departed_tasks.remove_duplicates(cluster, batch)
            QueueEntry.with_batches.filter(key=batch.key).update(**_summary(batch, delay, now))
            entry_counts.mark_keys_stale([(cluster.id, batch.key)])
    return {batch.submission_id for batch in stale}


def _summary(batch: QueueEntry, delay: timedelta, now: datetime) -> dict[str, Any]:
    """Return the new values of a batch's fields.

    While accounting may still explain tasks that have vanished, the batch keeps its state.
    """
    tasks = batch.tasks.order_by()
    totals = _count_tasks(batch, tasks)
    since = batch.missing_since or now
    if totals.is_over and totals.unexplained and batch.is_active and now - since < delay:
        return {"missing_since": since, "recheck_at": now}

    state = next(state for state in PRECEDENCE if state in totals.counts)
    is_stopped_whole = batch.was_stopped and _is_stopped_whole(batch)
    if totals.is_over and is_stopped_whole and State.CANCELLED in totals.counts:
        state = State.CANCELLED
    example = tasks.filter(state=state).order_by("key").values(*COPIED_FROM_TASK).first()
    span = tasks.aggregate(
        submitted_at=Min("submitted_at"),
        started_at=Min("started_at"),
        ended_at=Max("ended_at"),
        efficiency=Avg("efficiency"),
    )
    size_is_a_guess = bool(delay and span["started_at"]) and not totals.is_size_known
    summary = {
        **(
            example
            or {"reason": "", "obstacle": "", "cause": "", "exit_code": None, "signal": None}
        ),
        "state": state,
        "is_active": not totals.is_over,
        "submitted_at": batch.submitted_at or span["submitted_at"],
        "started_at": span["started_at"],
        "ended_at": span["ended_at"] if totals.is_over else None,
        "efficiency": span["efficiency"],
        "task_count": sum(totals.counts.values()),
        "task_counts": totals.counts,
        "task_states": f",{','.join(sorted(totals.counts))},",
        "queue": ",".join(_distinct(tasks, "queue")[:10]),
        "search_text": from_records.search_text(
            [batch.scheduler_id, batch.name, batch.user, batch.account, *_distinct(tasks, "site")],
            _distinct(tasks if totals.is_over else tasks.filter(is_active=True), "nodes"),
        ),
        "digest": "current",
        "changed_at": now,
        "missing_since": None,
        "recheck_at": _recheck_at(batch, totals, size_is_a_guess, now + delay),
    }
    is_partly_stopped = batch.was_stopped and not is_stopped_whole
    if is_partly_stopped and not tasks.filter(is_active=True, was_stopped=True).exists():
        summary["was_stopped"] = False  # That stop does not explain tasks that vanish later.
    return summary


def _count_tasks(batch: QueueEntry, tasks: QuerySet[QueueEntry]) -> TaskTotals:
    counts: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    size = 0
    kinds = tasks.annotate(is_inferred=departed_tasks.INFERRED).values_list("state", "is_inferred")
    for state, is_inferred, count, batch_size in kinds.annotate(
        Sum("task_count"), Max("batch_size")
    ):
        counts[state] += int(count)
        seen[state] += 0 if is_inferred else int(count)
        size = max(size, batch_size or 0)
    # Tasks lack an entry if they left before the first poll, or if their range had no indices.
    if (unseen := max(size, batch.task_count) - counts.total()) > 0:
        before = Counter(batch.task_counts) - counts
        cancelled = unseen - before[State.ENDED] if batch.was_stopped else before[State.CANCELLED]
        cancelled = min(max(cancelled, 0), unseen)
        counts.update({State.CANCELLED: cancelled, State.ENDED: unseen - cancelled})
    return TaskTotals(dict(seen), dict(+counts), is_size_known=bool(size))


def _recheck_at(
    batch: QueueEntry, totals: TaskTotals, size_is_a_guess: bool, caught_up_at: datetime
) -> datetime | None:
    """Return when to ask accounting about the batch again, or None if there is no need.

    If tasks have left unseen, or may have, accounting is asked once it has had time to catch up.
    """
    is_new = not batch.task_counts
    if totals.is_over:
        if sum(totals.counts.values()) == sum(totals.seen.values()):
            return None
        return caught_up_at if batch.is_active or is_new else batch.recheck_at
    ended_before = batch.task_counts.get(State.ENDED, 0)
    more_are_unseen = totals.unexplained and totals.counts[State.ENDED] > ended_before
    is_due = more_are_unseen or (is_new and size_is_a_guess)
    return batch.recheck_at or (caught_up_at if is_due else None)


def _is_stopped_whole(batch: QueueEntry) -> bool:
    """Tell whether a stop was requested for the batch's own id, and not just for some tasks."""
    stops = Action.objects.filter(
        operation__control=Control.STOP, status__in=[Action.Status.PENDING, Action.Status.DONE]
    )
    of_batch = Q(entry=batch) | Q(entry__batch=batch) | Q(entry=None)
    return stops.filter(of_batch, cluster=batch.cluster, scheduler_id=batch.submission_id).exists()


def _distinct(tasks: QuerySet[QueueEntry], field: str) -> Sequence[str]:
    values = tasks.exclude(**{field: ""}).values_list(field, flat=True).distinct()
    return sorted(values[:MAX_SEARCHED_VALUES])
