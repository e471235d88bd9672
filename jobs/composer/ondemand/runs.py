"""Creates a run for each submission that Job Composer made."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.utils import timezone

from jobs.active.entries import from_records
from jobs.active.mirror.batch_totals import PRECEDENCE
from jobs.active.models import QueueEntry
from jobs.composer.models import Job, Recipe, Run
from jobs.composer.ondemand.database import OnDemandSubmission
from jobs.composer.ondemand.scheduler_records import SchedulerRecords
from jobs.composer.runs.recording import POLLED_FIELDS
from jobs.pages import non_utf8
from scheduler.adapters.base import Adapter
from scheduler.model.errors import Refused
from scheduler.model.records import JobRecord
from scheduler.model.states import State

ANY_NAME = "anyjobname"
LEFT_UNSEEN = "Left the queue after OnDemand last saw it"
FINAL_EVENT_TEXTS = {
    "C": "Left the queue. OnDemand calls that completed, however a job ends",
    "F": "Left the queue. OnDemand calls it failed, as it does a job that was stopped",
}


def create(
    job: Job,
    number: int,
    submitted: OnDemandSubmission,
    records: SchedulerRecords,
    adapter: Adapter,
    script: str,
) -> Run:
    tasks = records.of(submitted, job.working_directory)
    run = Run(
        job=job,
        number=number,
        created_at=submitted.at,
        attempted_at=submitted.at,
        account_name=records.account_name,
        scheduler_id=submitted.scheduler_id,
        **{field.name: getattr(job, field.name) for field in Recipe._meta.fields},
        **(_polled_fields(job.cluster, tasks) if tasks else {"state": State.ENDED}),
    )
    run.entry_key = _entry_key(run, submitted, records)
    run.log_pattern_values = log_patterns(run, adapter, script, tasks)
    run.save()

    text = f"Submitted in OnDemand as job {run.scheduler_id}"
    run.events.create(at=submitted.at, state=State.QUEUED, text=text)
    if run.started_at:
        text = f"Started on {run.nodes}" if run.nodes else "Started"
        run.events.create(at=run.started_at, state=State.RUNNING, text=text)
    if run.is_final:
        unknown = FINAL_EVENT_TEXTS.get(submitted.status, LEFT_UNSEEN)
        at = run.ended_at or submitted.updated_at
        run.events.create(at=at, state=run.state, text=run.state_label if tasks else unknown)
    return run


def _polled_fields(cluster_id: str, tasks: Sequence[JobRecord]) -> dict[str, Any]:
    """Return the fields that a run would get from the mirror for these records."""
    leading = min(tasks, key=lambda task: PRECEDENCE.index(task.state))
    entry = from_records.as_entry(cluster_id, leading.id, leading, timezone.now())
    seen = {name: getattr(entry, name) for name in POLLED_FIELDS}
    if len(tasks) == 1 and not leading.is_range:
        return seen
    counts: Counter[str] = Counter()
    for task in tasks:
        counts[task.state] += task.task_count
    ends = [task.ended_at for task in tasks if task.ended_at and leading.state.is_final]
    return seen | {
        "task_counts": dict(counts),
        "nodes": "",
        "restarts": 0,
        "started_at": min((task.started_at for task in tasks if task.started_at), default=None),
        "ended_at": max(ends, default=None),
    }


def _entry_key(run: Run, submitted: OnDemandSubmission, records: SchedulerRecords) -> int | None:
    """Return the key of the run's queue entry, if the mirror has one.

    A job that is in the queue but has no entry yet is linked by the next poll, like any run.
    """
    same_id = QueueEntry.with_batches.filter(
        cluster=run.cluster, submission_id=run.scheduler_id, batch=None
    )
    for entry in same_id.order_by("-key"):
        if records.is_same_job(entry, submitted, run.working_directory):
            return entry.key
    return None


def log_patterns(
    run: Run, adapter: Adapter, script: str, tasks: Sequence[JobRecord]
) -> list[list[str]]:
    """Return the run's log patterns in the form in which they are stored.

    If the scheduler has forgotten the job's name, a wildcard replaces it, but only in a file name
    that also has the job's id.
    """
    name = tasks[0].name if tasks else ""
    submission = replace(run.as_submission(script), name=name or ANY_NAME)
    try:
        patterns = adapter.log_patterns(submission, run.scheduler_id, run.account_name)
    except (Refused, ValueError):  # The id or the options belong to another scheduler.
        return []
    number = next(iter(from_records.NUMBER.findall(run.scheduler_id)), run.scheduler_id)
    return [
        [each.stream, non_utf8.portable(each.pattern.replace(ANY_NAME, "*"))]
        for each in patterns
        if ANY_NAME not in each.pattern or number in posixpath.basename(each.pattern)
    ]
