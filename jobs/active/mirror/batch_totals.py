"""Sums up the tasks of a batch in its own entry."""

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
from scheduler.model.controls import Control
from scheduler.model.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# Taken from a task that is in the batch's state.
LIKE_A_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
LIKE_A_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory", "obstacle"]
MOST_SEARCHED = 500  # different lists of nodes, or sites


class Tally(NamedTuple):
    seen: dict[str, int]  # by state, the tasks that the scheduler has reported
    counts: dict[str, int]  # with all others
    is_size_told: bool

    @property
    def is_over(self) -> bool:
        return not any(state in self.counts for state in QUEUE_STATES)

    @property
    def unexplained(self) -> int:
        return self.counts.get(State.ENDED, 0) - self.seen.get(State.ENDED, 0)


def mark_stale(rows: QuerySet[QueueEntry]) -> None:
    """For whoever changes or deletes entries, in the same transaction."""
    found = list(rows.values_list("cluster", "key", "batch"))
    entry_counts.mark_keys((cluster_id, key) for cluster_id, key, _ in found)
    QueueEntry.with_batches.filter(key__in={batch for *_, batch in found if batch}).update(
        digest=""
    )


def sum_up_stale(cluster: Cluster, delay: timedelta, now: datetime) -> set[str]:
    """Returns the submissions' ids. Accounting may be late by up to `delay`."""
    stale = QueueEntry.with_batches.filter(cluster=cluster.id, is_batch=True, digest="")
    return sum_up(cluster, stale, delay, now)


def sum_up(
    cluster: Cluster, batches: QuerySet[QueueEntry], delay: timedelta, now: datetime
) -> set[str]:
    ended_ranges = QueueEntry.objects.filter(batch=OuterRef("key"), is_range=True, is_active=False)
    stale = list(batches.annotate(has_ended_ranges=Exists(ended_ranges)))
    for batch in stale:
        with transaction.atomic():
            if batch.has_ended_ranges:
                departed_tasks.remove_duplicates(cluster, batch)
            QueueEntry.with_batches.filter(key=batch.key).update(**_summary(batch, delay, now))
            entry_counts.mark_keys([(cluster.id, batch.key)])
    return {batch.submission_id for batch in stale}


def _summary(batch: QueueEntry, delay: timedelta, now: datetime) -> dict[str, Any]:
    tasks = batch.tasks.order_by()
    tally = _tally(batch, tasks)
    since = batch.missing_since or now
    if tally.is_over and tally.unexplained and batch.is_active and now - since < delay:
        return {"missing_since": since, "recheck_at": now}

    state = next(state for state in PRECEDENCE if state in tally.counts)
    is_stopped_whole = batch.was_stopped and _is_stopped_whole(batch)
    if tally.is_over and is_stopped_whole and State.CANCELLED in tally.counts:
        state = State.CANCELLED
    example = tasks.filter(state=state).order_by("key").values(*LIKE_A_TASK).first()
    span = tasks.aggregate(
        submitted_at=Min("submitted_at"),
        started_at=Min("started_at"),
        ended_at=Max("ended_at"),
        efficiency=Avg("efficiency"),
    )
    size_is_a_guess = bool(delay and span["started_at"]) and not tally.is_size_told
    summary = {
        **(
            example
            or {"reason": "", "obstacle": "", "cause": "", "exit_code": None, "signal": None}
        ),
        "state": state,
        "is_active": not tally.is_over,
        "submitted_at": batch.submitted_at or span["submitted_at"],
        "started_at": span["started_at"],
        "ended_at": span["ended_at"] if tally.is_over else None,
        "efficiency": span["efficiency"],
        "task_count": sum(tally.counts.values()),
        "task_counts": tally.counts,
        "task_states": f",{','.join(sorted(tally.counts))},",
        "queue": ",".join(_distinct(tasks, "queue")[:10]),
        "search_text": from_records.search_text(
            [batch.scheduler_id, batch.name, batch.user, batch.account, *_distinct(tasks, "site")],
            _distinct(tasks if tally.is_over else tasks.filter(is_active=True), "nodes"),
        ),
        "digest": "current",
        "changed_at": now,
        "missing_since": None,
        "recheck_at": _recheck_at(batch, tally, size_is_a_guess, now + delay),
    }
    is_partly_stopped = batch.was_stopped and not is_stopped_whole
    if is_partly_stopped and not tasks.filter(is_active=True, was_stopped=True).exists():
        summary["was_stopped"] = False  # that stop does not explain what vanishes from now on
    return summary


def _tally(batch: QueueEntry, tasks: QuerySet[QueueEntry]) -> Tally:
    counts: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    size = 0
    kinds = tasks.annotate(is_inferred=departed_tasks.INFERRED).values_list("state", "is_inferred")
    for state, is_inferred, count, told in kinds.annotate(Sum("task_count"), Max("batch_size")):
        counts[state] += int(count)
        seen[state] += 0 if is_inferred else int(count)
        size = max(size, told or 0)
    # Tasks can lack an entry if they left before the first poll, or their range had no indices.
    if (unseen := max(size, batch.task_count) - counts.total()) > 0:
        before = Counter(batch.task_counts) - counts
        cancelled = unseen - before[State.ENDED] if batch.was_stopped else before[State.CANCELLED]
        cancelled = min(max(cancelled, 0), unseen)
        counts.update({State.CANCELLED: cancelled, State.ENDED: unseen - cancelled})
    return Tally(dict(seen), dict(+counts), is_size_told=bool(size))


def _recheck_at(
    batch: QueueEntry, tally: Tally, size_is_a_guess: bool, caught_up_at: datetime
) -> datetime | None:
    """If tasks have left unseen, or may have, accounting is asked once it has caught up."""
    is_new = not batch.task_counts
    if tally.is_over:
        if sum(tally.counts.values()) == sum(tally.seen.values()):
            return None
        return caught_up_at if batch.is_active or is_new else batch.recheck_at
    ended_before = batch.task_counts.get(State.ENDED, 0)
    more_are_unseen = tally.unexplained and tally.counts[State.ENDED] > ended_before
    is_due = more_are_unseen or (is_new and size_is_a_guess)
    return batch.recheck_at or (caught_up_at if is_due else None)


def _is_stopped_whole(batch: QueueEntry) -> bool:
    stops = Action.objects.filter(
        operation__control=Control.STOP, status__in=[Action.Status.PENDING, Action.Status.DONE]
    )
    of_batch = Q(entry=batch) | Q(entry__batch=batch) | Q(entry=None)
    return stops.filter(of_batch, cluster=batch.cluster, scheduler_id=batch.submission_id).exists()


def _distinct(tasks: QuerySet[QueueEntry], field: str) -> Sequence[str]:
    values = tasks.exclude(**{field: ""}).values_list(field, flat=True).distinct()
    return sorted(values[:MOST_SEARCHED])
