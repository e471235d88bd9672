"""Answers queries about one job, as JSON with the field names of `scheduler.model.reports`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

import psutil

from scheduler.model.errors import Refused
from scheduler.runner.commands import listing
from scheduler.runner.commands.wait_explanation import QueueSnapshot
from scheduler.runner.execution.meter import cpu_seconds_of, proportional_bytes
from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.model import machine
from scheduler.runner.model.ids import format_dependency, parse_id, tasks_of
from scheduler.runner.model.jobs import Entry
from scheduler.runner.model.text import readable
from scheduler.runner.storage.job_files import PrivateDirectory
from scheduler.runner.storage.store import Store
from scheduler.sbatch.values import format_time

MAX_PROCESSES = 500
PS_STATES = {
    psutil.STATUS_RUNNING: "R",
    psutil.STATUS_SLEEPING: "S",
    psutil.STATUS_DISK_SLEEP: "D",
    psutil.STATUS_STOPPED: "T",
    psutil.STATUS_TRACING_STOP: "t",
    psutil.STATUS_ZOMBIE: "Z",
    psutil.STATUS_IDLE: "I",
}


def answer_query(store: Store, query: str, job_id: str) -> object:
    """Return the details, origin or processes of a job, or None if there is no such job."""
    with store.transaction():
        if not (entry := find_entry(store, job_id)):
            return None
        origin = store.origin(entry.job)
        if query == "origin":
            return _origin(store, entry, origin)
        snapshot = QueueSnapshot(store)
    if query == "processes":
        return _describe_processes(_processes_of(store, entry))
    return {
        "attributes": _attributes(entry, origin, snapshot),
        "resources": _resources(entry, _processes_of(store, entry)),
        **snapshot.explain(entry),
    }


def find_entry(store: Store, job_id: str) -> Entry | None:
    """Return the entry that an id names. If several match, prefer the next to start.

    A range may have lost tasks since it was listed, so its id need not match exactly.
    """
    try:
        selection = parse_id(job_id)
    except ValueError as error:
        raise Refused(str(error)) from error
    waiting = (entry for entry in store.waiting() if entry.job.id == selection.job_id)
    found = next((entry for entry in waiting if selection.overlaps(tasks_of(entry))), None)
    if found:
        return found
    entries = sorted(store.entries_of(selection.job_id), key=lambda entry: entry.state.is_final)
    return next((entry for entry in entries if selection.overlaps(tasks_of(entry))), None)


def _origin(store: Store, entry: Entry, origin: dict[str, object]) -> dict[str, object]:
    known: dict[str, object] = {"directory": entry.job.directory, "name": entry.job.name}
    if store.live_entries_of(entry.job.id):
        launch = store.launch(entry.job)
        known |= {"script_text": launch.script, "output": launch.output, "error": launch.error}
    tasks = entry.tasks or entry.task
    return {
        **known,
        **origin,
        "tasks": "" if tasks is None else str(tasks),
        "number": entry.number,
        "node": machine.name(),
    }


def _attributes(
    entry: Entry, origin: Mapping[str, object], snapshot: QueueSnapshot
) -> list[tuple[str, str]]:
    """Return the job's attributes, under the names that `scontrol show job` gives them."""
    job = entry.job
    waits = listing.why_jobs_wait(snapshot.running, snapshot.waiting, snapshot.conditions)
    status = waits.get(entry.key, entry.status)
    values = {
        "JobId": entry.number or job.id,
        "ArrayJobId": job.id if tasks_of(entry) else None,
        "ArrayTaskId": entry.tasks or entry.task,
        "ArrayTaskThrottle": job.array_limit,
        "JobName": job.name,
        "UserId": machine.user(),
        "GroupId": machine.group(),
        "JobState": entry.state if entry.suspended_at else status.state,
        "Reason": status.reason,
        "Priority": "lowered" if entry.is_lowered else "normal",
        "Dependency": ",".join(map(format_dependency, snapshot.conditions.get(job.id, []))),
        "KillOnInvalidDependent": "Yes" if job.ends_if_doomed else None,
        "Requeue": int(job.may_requeue),
        "Restarts": entry.restarts,
        "ExitCode": status.exit_code,
        "Signal": status.signal,
        "RunTime": format_time(round(entry.seconds_run(time.time()))),
        "TimeLimit": _time_limit(entry),
        "SubmitTime": _format_timestamp(job.submitted_at),
        "StartTime": _format_timestamp(entry.started_at),
        "SuspendTime": _format_timestamp(entry.suspended_at),
        "EndTime": _format_timestamp(entry.ended_at),
        "Partition": machine.QUEUE_NAME,
        "NodeList": machine.name() if entry.started_at else None,
        "NumCPUs": job.cores,
        "MinMemoryNode": _format_size(job.memory_bytes),
        "Command": origin.get("script"),
        "WorkDir": job.directory,
        "StdOut": origin.get("output"),
        "StdErr": origin.get("error"),
    }
    return [(name, readable(str(each))) for name, each in values.items() if each not in (None, "")]


def _resources(entry: Entry, members: list[psutil.Process]) -> list[dict[str, str]]:
    if not entry.started_at:
        return []
    job, cpu_seconds, memory = entry.job, entry.status.cpu_seconds, entry.status.peak_memory_bytes
    if members:
        cpu_seconds = sum(filter(None, map(cpu_seconds_of, members)))
        memory = sum(map(proportional_bytes, members))
    seconds = entry.seconds_run(time.time())
    return [
        {"name": "Time", "used": format_time(round(seconds)), "requested": _time_limit(entry)},
        {
            "name": "Cores, on average",
            "used": "" if cpu_seconds is None or not seconds else f"{cpu_seconds / seconds:.1f}",
            "requested": str(job.cores),
        },
        {
            "name": "Memory at its peak" if entry.ended_at else "Memory now",
            "used": _format_size(memory),
            "requested": _format_size(job.memory_bytes),
        },
    ]


def _processes_of(store: Store, entry: Entry) -> list[psutil.Process]:
    """Return the processes of a running job, or an empty list for any other job."""
    if entry.ended_at or not entry.token:
        return []
    return ProcessTree.load(PrivateDirectory.of(store.directory, entry)).members()


def _describe_processes(members: list[psutil.Process]) -> list[dict[str, object]]:
    rows = []
    for process in members:
        with suppress(psutil.Error), process.oneshot():
            times = process.cpu_times()
            row = {
                "pid": process.pid,
                "parent": process.ppid(),
                "state": PS_STATES.get(process.status(), "?"),
                "age_seconds": max(int(time.time() - process.create_time()), 0),
                "cpu_seconds": int(times.user + times.system),
                "memory_bytes": process.memory_info().rss,
                "command": readable(" ".join(process.cmdline()) or process.name())[:1000],
            }
            rows.append((process.create_time(), process.pid, row))
    return [row for _, _, row in sorted(rows)[:MAX_PROCESSES]]


def _time_limit(entry: Entry) -> str:
    seconds = entry.job.time_limit_seconds
    return format_time(seconds) if seconds else "UNLIMITED"


def _format_size(size_bytes: int | None) -> str:
    return machine.describe_memory(size_bytes) if size_bytes else ""


def _format_timestamp(seconds: float | None) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else ""
