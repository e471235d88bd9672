"""The one entry that sums up the tasks of an array, a batch or a job of several steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Max, Min, Q, QuerySet, Sum

from jobs.active import entries
from jobs.active.known import Known
from jobs.active.models import Action, QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.records import JobRecord
from scheduler.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# Taken from a task that is in the batch's state.
LIKE_A_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
LIKE_A_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory"]
MOST_SEARCHED = 500  # different lists of nodes, or sites
# Slurm lists cancelled waiting tasks as one job with the array's id. Its accounting has them as a
# range, which may still name tasks that had started.
REMNANT = Q(state=State.CANCELLED, scheduler_id=F("submission_id"))
CANCELLED_RANGE = Q(state=State.CANCELLED, is_range=True)


def assign(
    cluster_id: str,
    records: Iterable[JobRecord],
    changed_ids: set[str],
    stand_ins: Mapping[str, Known],
    now: datetime,
) -> tuple[dict[str, int], set[str]]:
    """The key of each changed submission's batch, if it has one, and which of them are new."""
    tasks_of = defaultdict(list)
    for record in records:
        if record.submission_id in changed_ids:
            tasks_of[record.submission_id].append(record)
    newest: dict[str, QueueEntry] = {}
    for ids in in_batches(list(tasks_of)):
        stored = QueueEntry.with_batches.filter(cluster=cluster_id, slot__in=map(_slot, ids))
        newest |= {each.submission_id: each for each in stored.defer("search_text").order_by("key")}

    keys, made = {}, []
    for submission_id, tasks in tasks_of.items():
        batch = None if submission_id in stand_ins else newest.get(submission_id)
        if batch and _continues(batch, tasks[0]):
            keys[submission_id] = batch.key
        elif len(tasks) > 1 or tasks[0].is_range or (tasks[0].batch_size or 0) > 1:
            # It can be seen before it is summed up, and must not look finished meanwhile.
            leading = min(tasks, key=lambda task: PRECEDENCE.index(task.state))
            made.append(_new(cluster_id, leading, stand_ins.get(submission_id), now))
    for some in in_batches(made):
        entries.save(some)
    keys |= {each.submission_id: each.key for each in made}
    return keys, {each.submission_id for each in made}


def mark_stale(tasks: QuerySet[QueueEntry]) -> None:
    keys = set(tasks.exclude(batch=None).values_list("batch", flat=True))
    QueueEntry.with_batches.filter(key__in=keys).update(digest="")


def sum_up_stale(cluster_id: str, delay: timedelta, now: datetime) -> set[str]:
    """Returns the submissions' ids. Accounting may be late by up to `delay`."""
    stale = list(QueueEntry.with_batches.filter(cluster=cluster_id, is_batch=True, digest=""))
    for batch in stale:
        with transaction.atomic():
            QueueEntry.with_batches.filter(key=batch.key).update(**_summary(batch, delay, now))
    return {batch.submission_id for batch in stale}


def _slot(submission_id: str) -> str:
    return f"{submission_id} batch"


def _continues(batch: QueueEntry, task: JobRecord) -> bool:
    if entries.storable(task.user) != batch.user:
        return False
    if batch.is_active or task.restarts:
        return True
    if task.submitted_at is None:
        return task.state.is_final
    return task.submitted_at <= (batch.ended_at or batch.submitted_at or batch.changed_at)


def _new(cluster_id: str, task: JobRecord, stand_in: Known | None, now: datetime) -> QueueEntry:
    whole = replace(task, id=task.submission_id, is_range=False, native_state="", restarts=0)
    whole = replace(whole, nodes="", node_count=None, site="", facts=())
    batch = entries.as_entry(cluster_id, _slot(task.submission_id), whole, now)
    batch.is_batch, batch.is_listed, batch.digest = True, False, ""
    if stand_in:
        batch.key = stand_in.key
    return batch


def _summary(batch: QueueEntry, delay: timedelta, now: datetime) -> dict[str, Any]:
    tasks = batch.tasks.order_by()
    seen = {state: int(n) for state, n in tasks.values_list("state").annotate(Sum("task_count"))}
    span = tasks.aggregate(
        size=Max("batch_size"),
        submitted_at=Min("submitted_at"),
        started_at=Min("started_at"),
        ended_at=Max("ended_at"),
        roughly_counted=Sum("task_count", filter=REMNANT | CANCELLED_RANGE, default=0),
        remnants=Count("key", filter=REMNANT),
    )
    is_new = not batch.task_counts
    total = max(span["size"] or 0, batch.task_count)
    counted_twice = min(sum(seen.values()) - total, int(span["roughly_counted"]))
    if counted_twice > 0 and not is_new:
        seen[State.CANCELLED] -= counted_twice
    total = max(total, sum(seen.values()))
    counts = _with_the_unseen(batch, seen, total, batch.was_stopped or span["remnants"] > 0)
    is_over = not any(state in counts for state in QUEUE_STATES)
    unexplained = counts.get(State.ENDED, 0) - seen.get(State.ENDED, 0)
    awaits_accounting = is_over and unexplained > 0
    since = batch.missing_since or now
    if awaits_accounting and batch.is_active and now - since < delay:
        return {"missing_since": since, "recheck_at": now}

    state = next(state for state in PRECEDENCE if state in counts)
    is_stopped_whole = batch.was_stopped and _is_stopped_whole(batch)
    if is_over and is_stopped_whole and State.CANCELLED in counts:
        state = State.CANCELLED
    example = tasks.filter(state=state).order_by("key").values(*LIKE_A_TASK).first()

    if is_over:
        recheck_at = now + delay if batch.is_active or is_new else batch.recheck_at
        recheck_at = recheck_at if total > sum(seen.values()) else None
    else:
        # Tasks have left unseen, or may have: ask once more, when accounting has caught up.
        ended_before = batch.task_counts.get(State.ENDED, 0)
        more_are_unseen = unexplained and counts[State.ENDED] > ended_before
        size_is_a_guess = is_new and delay and span["started_at"] and not span["size"]
        is_due = more_are_unseen or size_is_a_guess
        recheck_at = batch.recheck_at or (now + delay if is_due else None)

    summary = {
        **(example or {"reason": "", "cause": "", "exit_code": None, "signal": None}),
        "submitted_at": batch.submitted_at or span["submitted_at"],
        "started_at": span["started_at"],
        "state": state,
        "is_active": not is_over,
        "ended_at": span["ended_at"] if is_over else None,
        "task_count": total,
        "task_counts": counts,
        "task_states": f",{','.join(sorted(counts))},",
        "queue": ",".join(_distinct(tasks, "queue")[:10]),
        "search_text": entries.search_text(
            [batch.scheduler_id, batch.name, batch.user, batch.account, *_distinct(tasks, "site")],
            _distinct(tasks if is_over else tasks.filter(is_active=True), "nodes"),
        ),
        "digest": "current",
        "changed_at": now,
        "missing_since": None,
        "recheck_at": recheck_at,
    }
    is_partly_stopped = batch.was_stopped and not is_stopped_whole
    if is_partly_stopped and not tasks.filter(is_active=True, was_stopped=True).exists():
        summary["was_stopped"] = False  # that stop does not explain what vanishes from now on
    return summary


def _is_stopped_whole(batch: QueueEntry) -> bool:
    stops = Action.objects.filter(kind=Action.Kind.STOP).exclude(status=Action.Status.FAILED)
    return stops.filter(cluster=batch.cluster, scheduler_id=batch.submission_id).exists()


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
