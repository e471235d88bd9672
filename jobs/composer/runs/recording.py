"""Copies what a poll has seen from queue entries into runs, and adds events to their timelines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.background.sending import Task, enqueue_each
from jobs.composer.arrays import job_tasks
from jobs.composer.models import ACTIVE_STATES, EndRecord, Job, LogRecord, Marker, Run, RunEvent
from jobs.composer.runs import marker_requests
from jobs.pages import changes, states
from scheduler.chunks import in_chunks
from scheduler.model.states import State

POLLED_FIELDS = [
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
    "suspended_at",
    "suspended_seconds",
    "task_counts",
]
RECORDED_AT_ONCE = 100  # This is limited because the runs' jobs are locked meanwhile.

# These are the values that a run takes from its queue entry, by field.
PolledFields = dict[str, Any]


def record_changes(found: Iterable[tuple[Run, QueueEntry]]) -> None:
    changed = [(run, seen) for run, entry in found if (seen := _changed_fields(run, entry))]
    for some in in_chunks(changed, RECORDED_AT_ONCE):
        _record(some)


def _changed_fields(run: Run, entry: QueueEntry) -> PolledFields | None:
    seen = {"entry_key": entry.key} | {name: getattr(entry, name) for name in POLLED_FIELDS}
    return seen if any(getattr(run, name) != value for name, value in seen.items()) else None


@transaction.atomic
def _record(changed: Sequence[tuple[Run, PolledFields]]) -> None:
    jobs = Job.objects.filter(pk__in=[run.job_id for run, _ in changed])
    locked = set(jobs.select_for_update(no_key=True).order_by("pk").values_list("pk", flat=True))
    jobs.update(updated_at=timezone.now())
    events: list[RunEvent] = []
    ended, restarted = [], []
    for run, seen in changed:
        if run.job_id not in locked:
            continue  # The job has been deleted meanwhile.
        state = State(seen["state"])
        was_requeued = seen["restarts"] > run.restarts or (run.is_final and not state.is_final)
        events += _events(run, seen, was_requeued)
        if was_requeued:
            seen |= {"stop_requested_at": None, "stop_action": None}
            # An earlier run that is back in the queue becomes the current run, so that it is shown
            # and can be stopped.
            idle = Job.objects.filter(pk=run.job_id).exclude(current_run__state__in=ACTIVE_STATES)
            idle.update(current_run=run, problem="", is_archived=False)
            LogRecord.objects.filter(run=run).update(after=None)
            EndRecord.objects.filter(run=run).delete()
            Marker.objects.filter(run=run).update(stops_children=False)
        Run.objects.filter(pk=run.pk).update(**seen, task_outcomes=None, core_seconds=None)
        if state.is_final and not run.is_final:
            ended.append(run.pk)
        elif was_requeued and not seen["task_counts"]:
            restarted.append(run.pk)
    RunEvent.objects.bulk_create(events)
    enqueue_each(Task.RECORD_LOGS, ended)
    not_by_run_alone = list(jobs.exclude(tasks_state="").values_list("pk", flat=True))
    marker_requests.after_changes(ended, restarted)
    for job_id in not_by_run_alone:
        job_tasks.update_job_state(job_id)
    for owner_id in set(jobs.values_list("owner", flat=True)):
        changes.announce(changes.JOBS, user=owner_id)


def _events(run: Run, seen: PolledFields, was_requeued: bool) -> Iterator[RunEvent]:
    state = State(seen["state"])
    if was_requeued:
        yield RunEvent(run=run, text="Put back in the queue")
    started = seen["started_at"] and (was_requeued or not run.started_at)
    if started:
        text = f"Started on {seen['nodes']}" if seen["nodes"] else "Started"
        yield RunEvent(run=run, at=seen["started_at"], state=State.RUNNING, text=text)
    # An array goes back and forth between running and waiting as its tasks take turns.
    is_routine = not state.is_final and bool(seen["task_counts"]) and bool(seen["started_at"])
    if state != run.state and not is_routine and not (started and state is State.RUNNING):
        text = states.describe(state, seen["cause"], seen["exit_code"], seen["signal"])
        if seen["reason"].lower() not in ("", state) and not state.is_final:
            text = f"{text}: {seen['reason']}"
        yield RunEvent(run=run, at=seen["ended_at"] or timezone.now(), state=state, text=text)
