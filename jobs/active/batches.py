"""The one entry that sums up the tasks of an array, a batch or a job of several steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, Min, QuerySet, Sum

from jobs.active import entries
from jobs.active.known import Known
from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.records import JobRecord
from scheduler.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# Taken from a task that is in the batch's state.
LIKE_A_TASK = ["name", "group", "account", "qos", "reason", "cause", "exit_code", "signal"]
LIKE_A_TASK += ["cpus", "memory_bytes", "gpus", "time_limit_seconds", "directory"]
MOST_SEARCHED = 500  # different lists of nodes, or sites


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
            made.append(_new(cluster_id, tasks[0], stand_ins.get(submission_id), now))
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
    )
    total = max(span["size"] or 0, batch.task_count, sum(seen.values()))
    counts = _with_the_unseen(batch, seen, total)
    is_over = not any(state in counts for state in QUEUE_STATES)
    awaits_accounting = is_over and counts.get(State.ENDED, 0) > seen.get(State.ENDED, 0)
    since = batch.missing_since or now
    if awaits_accounting and batch.is_active and now - since < delay:
        return {"missing_since": since, "recheck_at": now}

    state = next(state for state in PRECEDENCE if state in counts)
    if is_over and batch.was_stopped and State.CANCELLED in counts:
        state = State.CANCELLED
    example = tasks.filter(state=state).order_by("key").values(*LIKE_A_TASK).first()
    recheck_at = now + delay if batch.is_active or not batch.task_counts else batch.recheck_at
    return {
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
        "recheck_at": recheck_at if awaits_accounting else None,
    }


def _with_the_unseen(batch: QueueEntry, seen: Mapping[str, int], total: int) -> dict[str, int]:
    """Schedulers forget tasks that were stopped while they waited, and some that ended long ago."""
    unseen = ended = total - sum(seen.values())
    if batch.was_stopped:
        before_the_stop = batch.task_counts.get(State.ENDED, 0) - seen.get(State.ENDED, 0)
        ended = min(unseen, max(before_the_stop, 0))
    counts = dict(seen)
    for state, count in ((State.ENDED, ended), (State.CANCELLED, unseen - ended)):
        if count:
            counts[state] = counts.get(state, 0) + count
    return counts


def _distinct(tasks: QuerySet[QueueEntry], field: str) -> Sequence[str]:
    values = tasks.exclude(**{field: ""}).values_list(field, flat=True).distinct()
    return sorted(values[:MOST_SEARCHED])
