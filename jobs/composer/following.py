"""Brings runs up to date with the mirror of their cluster's queue."""

from collections.abc import Set
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Min, QuerySet, Sum
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.clusters import connections
from jobs.clusters.config import Cluster
from jobs.composer import submission
from jobs.composer.models import ACTIVE_STATES, Job, Run
from jobs.pages import states
from scheduler.records import JobRecord
from scheduler.states import QUEUE_STATES, State

COPIED = [
    "state",
    "reason",
    "cause",
    "exit_code",
    "signal",
    "restarts",
    "nodes",
    "time_limit_seconds",
    "started_at",
    "ended_at",
]
# An array is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
LOOK_FOR_LOST_JOBS = timedelta(days=1)


def clusters_with_active_runs() -> set[str]:
    active = Run.objects.filter(state__in=ACTIVE_STATES).order_by()
    return set(active.values_list("cluster", flat=True).distinct())


def unseen_jobs(cluster: Cluster) -> list[JobRecord]:
    """Accepted runs that no poll has seen, as they are to be shown if they have left no trace."""
    unseen = _runs(cluster).filter(state__in=QUEUE_STATES, newest_entry_key=None)
    return [
        JobRecord(
            id=run.scheduler_id,
            submission_id=run.scheduler_id,
            name=run.name,
            user=run.account_name,
            state=State.ENDED,
            directory=run.directory,
        )
        for run in unseen
    ]


def follow_runs(cluster: Cluster, changed_ids: Set[str]) -> None:
    _find_lost_runs(cluster)
    runs = {run.pk: run for run in _runs(cluster).filter(state__in=QUEUE_STATES)}
    # A finished run changes too, when it is requeued or accounting says how it ended.
    ids = sorted(changed_ids)
    for start in range(0, len(ids), 500):
        changed = _runs(cluster).filter(scheduler_id__in=ids[start : start + 500])
        runs |= {run.pk: run for run in changed}
    for run in runs.values():
        seen = _as_seen(run)
        if any(getattr(run, name) != value for name, value in seen.items()):
            _record(run, seen)


def _runs(cluster: Cluster) -> QuerySet[Run]:
    return Run.objects.filter(cluster=cluster.id).defer("script_text")


def _find_lost_runs(cluster: Cluster) -> None:
    """Link a run whose answer was lost to the job that has its user, name and directory."""
    adapter = connections.for_polling(cluster).adapter
    lost = _runs(cluster).filter(
        state__in=[State.SUBMITTING, State.ENDED],
        scheduler_id="",
        lost_at__gt=timezone.now() - LOOK_FOR_LOST_JOBS,
        job__current_run=F("pk"),
    )
    for run in lost:
        earlier = Run.objects.filter(cluster=cluster.id, directory=run.directory)
        match = (
            _entries_since(run)
            .filter(directory=run.directory, name=adapter.job_name(run.name))
            # A job that was started from a shell before this run only looks the same.
            .exclude(submitted_at__lt=run.created_at - timedelta(minutes=1))
            .exclude(submission_id__in=earlier.values("scheduler_id"))
            .order_by("key")
            .last()
        )
        if match:
            submission.accept(run, adapter, match.submission_id)


def _entries_since(run: Run) -> QuerySet[QueueEntry]:
    return QueueEntry.objects.filter(
        cluster=run.cluster, user=run.account_name, changed_at__gte=run.created_at
    )


def _as_seen(run: Run) -> dict[str, Any]:
    entries = _entries_since(run).filter(submission_id=run.scheduler_id).order_by("key")
    if run.newest_entry_key and (run.is_final or not run.task_counts):
        # Later entries with this id are other jobs.
        entries = entries.filter(key__lte=run.newest_entry_key)
    newest = entries.last()
    if newest is None:
        return {}
    # Not the stand-in that `unseen_jobs` left, if accounting has since found the tasks.
    tasks = entries.exclude(scheduler_id=run.scheduler_id, submitted_at=None)
    if not tasks.exclude(scheduler_id=run.scheduler_id, is_range=False).exists():
        return {"newest_entry_key": newest.key, "task_counts": {}} | _facts(newest)
    return {"newest_entry_key": newest.key} | _array_as_seen(run, tasks)


def _facts(entry: QueueEntry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in COPIED}


def _array_as_seen(run: Run, tasks: QuerySet[QueueEntry]) -> dict[str, Any]:
    counts: dict[str, int] = {
        state: int(count)
        for state, count in tasks.order_by().values_list("state").annotate(Sum("task_count"))
    }
    is_over = not any(state in counts for state in QUEUE_STATES)
    if (unaccounted := run.task_total - sum(counts.values())) > 0:
        # Schedulers forget tasks that were cancelled while they waited.
        gone = State.CANCELLED if run.stop_requested_at else State.ENDED
        counts[gone] = counts.get(gone, 0) + unaccounted
    state = next(state for state in PRECEDENCE if state in counts)
    if is_over and run.stop_requested_at and State.CANCELLED in counts:
        state = State.CANCELLED

    example = tasks.filter(state=state).first() or tasks[0]
    span = tasks.aggregate(started_at=Min("started_at"), ended_at=Max("ended_at"))
    return _facts(example) | {
        "state": state,
        "task_counts": counts,
        "exit_code": example.exit_code if example.state == state else None,
        "restarts": 0,
        "nodes": "",
        "started_at": span["started_at"],
        "ended_at": span["ended_at"] if is_over else None,
    }


@transaction.atomic
def _record(run: Run, seen: dict[str, Any]) -> None:
    if not Job.objects.filter(pk=run.job_id).update(updated_at=timezone.now()):
        return  # deleted meanwhile
    state = State(seen["state"])
    was_requeued = seen["restarts"] > run.restarts or (run.is_final and not state.is_final)
    if was_requeued:
        run.events.create(text="Put back in the queue")
        seen |= {"stop_requested_at": None, "stop_action": None}
        # An earlier run that is back in the queue is the one to show, and to stop.
        idle = Job.objects.filter(pk=run.job_id).exclude(current_run__state__in=ACTIVE_STATES)
        idle.update(current_run=run, problem="")
    started = seen["started_at"] and (was_requeued or not run.started_at)
    if started:
        text = f"Started on {seen['nodes']}" if seen["nodes"] else "Started"
        run.events.create(at=seen["started_at"], state=State.RUNNING, text=text)
    # An array goes back and forth between running and waiting as its tasks take turns.
    is_routine = not state.is_final and bool(seen.get("task_counts")) and bool(seen["started_at"])
    if state != run.state and not is_routine and not (started and state is State.RUNNING):
        text = states.describe(state, seen["cause"], seen["exit_code"], seen["signal"])
        if seen["reason"] and not state.is_final:
            text = f"{text}: {seen['reason']}"
        run.events.create(at=seen["ended_at"] or timezone.now(), state=state, text=text)
    Run.objects.filter(pk=run.pk).update(**seen)
