"""Reads jobs as `bjobs -o FIELDS -json` prints them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from scheduler.adapters.lsf import ids, states, values
from scheduler.adapters.lsf.expressions import dependencies, resources
from scheduler.adapters.lsf.listing import dates
from scheduler.adapters.lsf.listing.units import Units
from scheduler.adapters.lsf.replies import Entry
from scheduler.adapters.shared.replies import listing_of
from scheduler.adapters.shared.states import WAITING
from scheduler.model.indices import Indices
from scheduler.model.readings import StepReading
from scheduler.model.records import JobRecord, Listing
from scheduler.notation import hostlists

FIELDS = (
    *("jobid", "jobindex", "stat", "user", "queue", "exit_code", "exit_reason", "pend_reason"),
    *("exec_host", "min_req_proc", "submit_time", "start_time", "finish_time", "runtimelimit"),
    *("memlimit", "from_host", "user_group", "service_class", "application", "gpu_num"),
    *("combined_resreq", "proj_name", "dependency", "sub_cwd", "exec_cwd", "job_name"),
)
LOOK_UP_FIELDS = ("cpu_used", "max_mem", *FIELDS)
USAGE_FIELDS = ("jobid", "jobindex", "stat", "exec_host", "cpu_used", "mem")
# These fields came with fix packs of 10.1, and bjobs refuses a field that it does not know.
LATER_FIELDS = (
    *("gpu_num", "gpu_mode", "gpu_alloc", "combined_resreq"),
    *("suspend_reason", "estimated_start_time"),
)
UNKNOWN_FIELD = re.compile(r"not a valid field|invalid field", re.IGNORECASE)
MAX_NAME_LENGTH = 100
FACTS = {
    "FROM_HOST": "Submitted from",
    "USER_GROUP": "LSF user group",
    "APPLICATION": "Application profile",
}

_INDEX = re.compile(r"\[([0-9]{1,10})\]$")


def read_listing(entries: Iterable[Entry], now: datetime, units: Units) -> Listing:
    listing = listing_of(entries, lambda entry: read_job(entry, now, units), id_text)
    jobs = {job.id: job for job in listing.jobs}
    return Listing(_with_ranges(jobs.values()), listing.unreadable)


def read_job(entry: Entry, now: datetime, units: Units) -> JobRecord:
    job_id = id_of(entry)
    if "ERROR" in entry:
        raise ValueError(entry["ERROR"])
    status = states.read_status(entry)
    # A waiting job's start, and an unfinished one's end, are forecasts even without a letter.
    has_begun = status.state.is_final or status.state in states.BEGUN.values()
    ended_at = dates.past(entry.get("FINISH_TIME", ""), now) if status.state.is_final else None
    started_at = dates.past(entry.get("START_TIME", ""), ended_at or now) if has_begun else None
    submitted_at = dates.past(entry.get("SUBMIT_TIME", ""), started_at or ended_at or now)

    nodes, node_count, slots = _placement(entry.get("EXEC_HOST", "") if has_begun else "")
    cpus = slots or values.count(entry.get("MIN_REQ_PROC", ""))
    requirement = entry.get("COMBINED_RESREQ", "")
    hosts = node_count or (resources.host_count(requirement, cpus) if cpus else None)
    memory = resources.reserved_bytes(requirement, cpus or 1, hosts or 1, units.amount)
    directories = (entry.get("EXEC_CWD", ""), entry.get("SUB_CWD", ""))
    used = entry if status.state.is_final else {}
    cpu_seconds = values.seconds(used.get("CPU_USED", ""))
    return JobRecord(
        id=job_id,
        submission_id=ids.submission_of(job_id),
        name=_name(entry.get("JOB_NAME", ""), is_task="[" in job_id),
        user=entry.get("USER", ""),
        account=entry.get("PROJ_NAME", ""),
        queue=entry.get("QUEUE", ""),
        qos=entry.get("SERVICE_CLASS", ""),
        state=status.state,
        native_state=entry.get("STAT", ""),
        reason=status.reason,
        cause=status.cause,
        exit_code=status.exit_code,
        signal=values.count(entry.get("SIGNAL", "")),
        nodes=nodes,
        node_count=hosts,
        cpus=cpus,
        # The limit comes first because it is printed with its unit.
        memory_bytes=values.size(entry.get("MEMLIMIT", ""), units.limit) or memory,
        gpus=values.count(entry.get("GPU_NUM", "")),
        time_limit_seconds=values.limit_seconds(entry.get("RUNTIMELIMIT", "")),
        # The submit time tells a job from another with its id. Its seconds are dropped, because
        # bhist has them where bjobs may not.
        submitted_at=submitted_at and submitted_at.replace(second=0),
        started_at=started_at,
        ended_at=ended_at,
        # SUB_CWD may begin with $HOME, unexpanded.
        directory=next((each for each in directories if each.startswith("/")), ""),
        facts=tuple((label, entry[key]) for key, label in FACTS.items() if key in entry),
        dependencies=dependencies.read(entry.get("DEPENDENCY", "")),
        cpu_seconds=None if cpu_seconds is None else round(cpu_seconds),
        peak_memory_bytes=values.size(used.get("MAX_MEM", ""), units.amount),
    )


def read_usage(entries: Iterable[Entry], units: Units) -> list[StepReading]:
    return [
        StepReading(
            job=id_of(entry),
            name="job",
            nodes=tuple(values.slots_by_host(entry.get("EXEC_HOST", ""))),
            cpu_seconds=values.seconds(entry.get("CPU_USED", "")),
            memory_bytes=values.size(entry.get("MEM", ""), units.amount),
        )
        for entry in entries
        if entry.get("STAT") == "RUN" and ids.SYNTAX.is_valid(id_text(entry))
    ]


def has_bare_size(entry: Entry) -> bool:
    """Tell whether the entry has a size that cannot be read without the cluster's units."""
    sizes = (entry.get(name, "").strip() for name in ("MEMLIMIT", "MAX_MEM", "MEM"))
    return any(map(values.number, sizes)) or resources.reserves_bare_size(
        entry.get("COMBINED_RESREQ", "")
    )


def id_of(entry: Entry) -> str:
    job_id = id_text(entry)
    if not ids.SYNTAX.is_valid(job_id) or "-" in job_id or "," in job_id:
        raise ValueError(job_id)
    return job_id


def id_text(entry: Entry) -> str:
    """Return the entry's id without checking it. JOBINDEX is 0 outside an array."""
    job_id = entry.get("JOBID", "a job without an id")
    index = entry.get("JOBINDEX")
    if index is None and (match := _INDEX.search(entry.get("JOB_NAME", ""))):
        index = match[1]
    return job_id if index in (None, "0") or "[" in job_id else f"{job_id}[{index}]"


@lru_cache(maxsize=4096)
def _placement(exec_host: str) -> tuple[str, int, int]:
    slots = values.slots_by_host(exec_host)
    return hostlists.fold(list(slots)), len(slots), slots.total()


def _name(text: str, *, is_task: bool) -> str:
    """Return the name, shortened, because a job without one has its whole script for a name."""
    name = " ".join((_INDEX.sub("", text) if is_task else text).split())
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"


def _with_ranges(jobs: Iterable[JobRecord]) -> tuple[JobRecord, ...]:
    """Fold the tasks that wait for the same reason into one record, as bjobs lists each."""
    others = []
    groups = defaultdict(list)
    for job in jobs:
        is_task = job.id != job.submission_id
        if is_task and job.state in WAITING and not states.REQUEUED.search(job.reason):
            groups[job.submission_id, job.state, job.reason].append(job)
        else:
            others.append(job)
    return (*others, *map(_as_range, groups.values()))


def _as_range(tasks: Sequence[JobRecord]) -> JobRecord:
    by_index = {ids.first_index(task.id): task for task in tasks}
    first = by_index[min(by_index)]
    range_id = ids.of_range(first.submission_id, Indices.of(by_index))
    return replace(first, id=range_id, is_range=True, task_count=len(by_index))
