"""All that bjobs has on one job."""

import re
from collections.abc import Iterable
from datetime import datetime

from scheduler.adapters.lsf import bjobs, dates, ids, states
from scheduler.adapters.lsf.replies import Entry
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse
from scheduler.model.states import State

FIELDS = (
    *bjobs.LOOK_UP_FIELDS,
    *("job_group", "job_priority", "suspend_reason", "estimated_start_time"),
    *("run_time", "slots", "mem", "avg_mem", "swap", "nthreads", "pids"),
    *("gpu_mode", "gpu_alloc", "effective_resreq", "exec_home", "input_file", "output_file"),
    *("error_file", "job_description", "command"),
)
PLACE_FIELDS = ("jobid", "jobindex", "stat", "pend_reason")

_REASONS = re.compile(r"^ *PENDING REASONS:\n(.*?)(?:\n *\n|\Z)", re.MULTILINE | re.DOTALL)


def is_waiting(entry: Entry) -> bool:
    return entry.get("STAT") in states.NOT_BEGUN


def read(entry: Entry, long_form: str, now: datetime) -> Details:
    """`long_form` is from `bjobs -l -p`, which has every reason and not only the main one."""
    reasons = _REASONS.search(long_form)
    explanation = "\n".join(map(str.strip, reasons[1].splitlines())) if reasons else ""
    estimate = entry.get("ESTIMATED_START_TIME") or entry.get("START_TIME", "")
    return Details(
        attributes=tuple(entry.items()),
        resources=_resources(entry),
        explanation=explanation or entry.get("PEND_REASON") or entry.get("SUSPEND_REASON", ""),
        estimated_start=dates.expected(estimate, now) if is_waiting(entry) else None,
    )


def place(job: JobRecord, entries: Iterable[Entry]) -> tuple[int | None, str]:
    """bjobs lists a queue's waiting jobs in the order in which they are considered."""
    waiting = [
        bjobs.id_text(entry)
        for entry in entries
        if is_waiting(entry)
        and states.waiting(entry["STAT"], entry.get("PEND_REASON", "")).state is State.QUEUED
    ]
    if (job_id := ids.first_task(job.id)) not in waiting:
        return None, ""
    jobs = "the 1 job that waits" if len(waiting) == 1 else f"the {len(waiting):,} jobs that wait"
    return waiting.index(job_id) + 1, f"{jobs} in {job.queue}, before any fair share is applied"


def _resources(entry: Entry) -> tuple[ResourceUse, ...]:
    limit = entry.get("RUNTIMELIMIT", "")
    rows = (
        ResourceUse(
            name="Run time",
            used=entry.get("RUN_TIME", ""),
            requested=re.sub(r"^([0-9.]+)(/.*)?$", r"\1 min", limit),
        ),
        ResourceUse(name="CPU time", used=entry.get("CPU_USED", "")),
        ResourceUse(
            name="Memory", used=entry.get("MAX_MEM", ""), requested=entry.get("MEMLIMIT", "")
        ),
        ResourceUse(
            name="Slots", requested=entry.get("MIN_REQ_PROC", ""), allocated=entry.get("SLOTS", "")
        ),
    )
    return tuple(row for row in rows if row.used or row.requested or row.allocated)
