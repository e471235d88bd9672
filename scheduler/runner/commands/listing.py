"""Describes jobs and the machine as JSON, with the field names of `scheduler.model.records`."""

import os
import time
from collections.abc import Mapping, Sequence

from scheduler.model.states import State
from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Condition, Entry, Status
from scheduler.runner.scheduling import start_rules
from scheduler.runner.scheduling.dependencies import NEVER_SATISFIED
from scheduler.runner.storage.store import Store

LISTED_AFTER_END_SECONDS = 5 * 60
MAX_PAST_JOBS = 20_000


def recent_jobs(store: Store) -> list[dict[str, object]]:
    """Return the jobs that are running, are waiting or have just ended."""
    with store.transaction():
        ended = store.ended_since(time.time() - LISTED_AFTER_END_SECONDS)
        waiting = store.waiting()
        return _describe(store, [*store.running(), *waiting, *ended], waiting)


def jobs_by_id(store: Store, ids: Sequence[str]) -> list[dict[str, object]]:
    numbers = {int(text) for text in ids if text.isdecimal() and len(text) <= 18}
    with store.transaction():
        entries = [entry for id in numbers for entry in store.entries_of(id)]
        return _describe(store, entries, store.waiting())


def past_jobs(store: Store, since: float) -> list[dict[str, object]]:
    with store.transaction():
        return _describe(store, store.ended_since(since, MAX_PAST_JOBS), waiting=[])


def outlook(store: Store) -> dict[str, object]:
    """Return the machine's name, and when the job that is next to start was submitted."""
    with store.transaction():
        at_limit = start_rules.arrays_at_their_limit([entry.job for entry in store.running()])
        first = store.first_queued(passed_over=at_limit)
    return {"node": machine.name(), "claimed_since": first and first.job.submitted_at}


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


def why_jobs_wait(
    running: list[Entry], waiting: list[Entry], conditions: Mapping[int, list[Condition]]
) -> dict[int, Status]:
    """Return each waiting entry's status by its key, with Slurm's word for the reason."""
    at_limit = start_rules.arrays_at_their_limit([entry.job for entry in running])
    statuses = {}
    reason = "Resources"
    for entry in waiting:
        if entry.state is State.HELD:
            statuses[entry.key] = Status(State.HELD, reason=entry.status.reason or "JobHeldUser")
        elif entry.state is State.BLOCKED:
            is_doomed = any(each.is_doomed for each in conditions[entry.job.id])
            statuses[entry.key] = Status(
                State.BLOCKED, reason=NEVER_SATISFIED if is_doomed else "Dependency"
            )
        elif entry.job.id in at_limit:
            statuses[entry.key] = Status(State.BLOCKED, reason="JobArrayTaskLimit")
        else:
            statuses[entry.key] = Status(State.QUEUED, reason=reason)
            reason = "Priority"
    return statuses


def _describe(store: Store, entries: list[Entry], waiting: list[Entry]) -> list[dict[str, object]]:
    conditions = store.conditions()
    statuses = why_jobs_wait(store.running(), waiting, conditions)
    shared = {"user": machine.user(), "group": machine.group(), "queue": machine.QUEUE_NAME}
    entries.sort(key=lambda entry: (entry.job.id, bool(entry.tasks), entry.task or 0))
    return [
        _record(entry, statuses.get(entry.key, entry.status), conditions.get(entry.job.id, []))
        | shared
        for entry in entries
    ]


def _record(entry: Entry, status: Status, conditions: list[Condition]) -> dict[str, object]:
    job = entry.job
    return {
        "id": entry.id,
        "submission_id": str(job.id),
        "is_range": bool(entry.tasks),
        "task_count": entry.task_count,
        "batch_size": job.array_size,
        "name": job.name,
        "state": State.SUSPENDED if entry.suspended_at else status.state,
        "reason": status.reason,
        "cause": status.cause,
        "exit_code": status.exit_code,
        "signal": status.signal,
        "restarts": entry.restarts,
        "nodes": machine.name() if entry.started_at else "",
        "node_count": 1,
        "cpus": job.cores,
        "memory_bytes": job.memory_bytes,
        "time_limit_seconds": job.time_limit_seconds,
        "submitted_at": job.submitted_at,
        "started_at": entry.started_at,
        # For a lost job, the stored time is only when the loss was noticed.
        "ended_at": None if status.state is State.ENDED else entry.ended_at,
        "suspended_at": entry.suspended_at,
        "suspended_seconds": round(entry.suspended_seconds),
        "directory": job.directory,
        "facts": [("Priority", "Lowered")] if entry.is_lowered else [],
        "dependencies": [(each.after, each.id) for each in conditions],
        "cpu_seconds": None if status.cpu_seconds is None else round(status.cpu_seconds),
        "peak_memory_bytes": status.peak_memory_bytes,
    }
