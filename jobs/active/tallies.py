"""Sums up the tasks of a batch in its own entry."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Avg, Count, F, Max, Min, Q, QuerySet, Sum

from jobs.active import census, entries
from jobs.active.models import Action, QueueEntry
from scheduler.controls import Control
from scheduler.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# Taken from a task that is in the batch's state.
LIKE_A_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
LIKE_A_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory", "obstacle"]
MOST_SEARCHED = 500  # different lists of nodes, or sites
# Slurm lists cancelled waiting tasks as one job with the array's id. Its accounting has them as a
# range, which may still name tasks that had started.
REMNANT = Q(state=State.CANCELLED, scheduler_id=F("submission_id"))
CANCELLED_RANGE = Q(state=State.CANCELLED, is_range=True)


class Tally(NamedTuple):
    seen: dict[str, int]  # by state, the tasks that have entries
    counts: dict[str, int]  # with those that have none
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
    census.mark_keys((cluster_id, key) for cluster_id, key, _ in found)
    QueueEntry.with_batches.filter(key__in={batch for *_, batch in found if batch}).update(
        digest=""
    )


def sum_up_stale(cluster_id: str, delay: timedelta, now: datetime) -> set[str]:
    """Returns the submissions' ids. Accounting may be late by up to `delay`."""
    stale = list(QueueEntry.with_batches.filter(cluster=cluster_id, is_batch=True, digest=""))
    for batch in stale:
        with transaction.atomic():
            QueueEntry.with_batches.filter(key=batch.key).update(**_summary(batch, delay, now))
            census.mark_keys([(cluster_id, batch.key)])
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
        "search_text": entries.search_text(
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
    seen = {state: int(n) for state, n in tasks.values_list("state").annotate(Sum("task_count"))}
    found = tasks.aggregate(
        size=Max("batch_size"),
        roughly_counted=Sum("task_count", filter=REMNANT | CANCELLED_RANGE, default=0),
        remnants=Count("key", filter=REMNANT),
    )
    total = max(found["size"] or 0, batch.task_count)
    counted_twice = min(sum(seen.values()) - total, int(found["roughly_counted"]))
    if counted_twice > 0 and batch.task_counts:
        seen[State.CANCELLED] -= counted_twice
    total = max(total, sum(seen.values()))
    counts = _with_the_unseen(batch, seen, total, batch.was_stopped or found["remnants"] > 0)
    return Tally(seen, counts, is_size_told=bool(found["size"]))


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


def _with_the_unseen(
    batch: QueueEntry, seen: Mapping[str, int], total: int, was_stopped: bool
) -> dict[str, int]:
    """Schedulers forget tasks that were stopped while they waited, and some that ended long ago."""
    unseen = total - sum(seen.values())
    before = batch.task_counts or {State.QUEUED: total}
    sources = [State.CANCELLED, *QUEUE_STATES] if was_stopped else [State.CANCELLED]
    vanished = sum(before.get(state, 0) - seen.get(state, 0) for state in sources)
    cancelled = min(unseen, max(vanished, 0))
    counts = {state: count for state, count in seen.items() if count}
    for state, count in ((State.ENDED, unseen - cancelled), (State.CANCELLED, cancelled)):
        if count:
            counts[state] = counts.get(state, 0) + count
    return counts


def _distinct(tasks: QuerySet[QueueEntry], field: str) -> Sequence[str]:
    values = tasks.exclude(**{field: ""}).values_list(field, flat=True).distinct()
    return sorted(values[:MOST_SEARCHED])
