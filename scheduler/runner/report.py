"""Describes jobs and the machine as JSON objects, with the field names of `scheduler.records`."""

import os
import time
from collections.abc import Sequence

from scheduler.runner import machine
from scheduler.runner.dispatch import arrays_at_their_limit
from scheduler.runner.jobs import Entry, Status
from scheduler.runner.store import Store
from scheduler.states import State

LISTED_AFTER_END_SECONDS = 5 * 60


def recent_jobs(store: Store) -> list[dict[str, object]]:
    with store.transaction():
        ended = store.ended_since(time.time() - LISTED_AFTER_END_SECONDS)
        return _describe(store, [*store.running(), *store.waiting(), *ended])


def jobs_by_id(store: Store, ids: Sequence[str]) -> list[dict[str, object]]:
    numbers = {int(text) for text in ids if text.isdecimal() and len(text) <= 18}
    with store.transaction():
        return _describe(store, [entry for id in numbers for entry in store.entries_of(id)])


def node(store: Store) -> dict[str, object]:
    with store.transaction():
        jobs = [entry.job for entry in store.running()]
        return {
            "name": machine.name(),
            "cpus": store.cores(),
            "cpus_allocated": sum(job.cores for job in jobs),
            "memory_bytes": machine.memory_bytes(),
            "memory_allocated_bytes": sum(job.memory_bytes or 0 for job in jobs),
            "load": os.getloadavg()[0],
        }


def _describe(store: Store, entries: list[Entry]) -> list[dict[str, object]]:
    waiting = _why_jobs_wait(store)
    shared = {"user": machine.user(), "group": machine.group(), "queue": machine.QUEUE_NAME}
    entries.sort(key=lambda entry: (entry.job.id, bool(entry.tasks), entry.task or 0))
    return [_record(entry, waiting.get(entry.key, entry.status)) | shared for entry in entries]


def _why_jobs_wait(store: Store) -> dict[int, Status]:
    """By entry, in Slurm's words."""
    at_limit = arrays_at_their_limit(store.running())
    statuses = {}
    reason = "Resources"
    for entry in store.waiting():
        if entry.job.id in at_limit:
            statuses[entry.key] = Status(State.BLOCKED, reason="JobArrayTaskLimit")
        else:
            statuses[entry.key] = Status(State.QUEUED, reason=reason)
            reason = "Priority"
    return statuses


def _record(entry: Entry, status: Status) -> dict[str, object]:
    job = entry.job
    return {
        "id": entry.id,
        "submission_id": str(job.id),
        "is_range": bool(entry.tasks),
        "task_count": len(entry.tasks) if entry.tasks else 1,
        "name": job.name,
        "state": status.state,
        "reason": status.reason,
        "cause": status.cause,
        "exit_code": status.exit_code,
        "signal": status.signal,
        "nodes": machine.name() if entry.started_at else "",
        "node_count": 1,
        "cpus": job.cores,
        "memory_bytes": job.memory_bytes,
        "time_limit_seconds": job.time_limit_seconds,
        "submitted_at": job.submitted_at,
        "started_at": entry.started_at,
        # For a lost job, the stored time is only when the loss was noticed.
        "ended_at": None if status.state is State.ENDED else entry.ended_at,
        "directory": job.directory,
    }
