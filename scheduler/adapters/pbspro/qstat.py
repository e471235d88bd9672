"""Turns a PBS Pro job's attributes into a record."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.control import Listed
from scheduler.adapters.pbs.ids import is_id, read_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.options import depend
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.states import DEPENDENCY_FAILED, SLOT_LIMIT
from scheduler.adapters.pbs.values import read_count, read_duration, read_size
from scheduler.adapters.pbspro import array_dependencies, rerun
from scheduler.adapters.pbspro.array_dependencies import USUAL_HISTORY_SECONDS
from scheduler.adapters.pbspro.replies import DIRECTORY, ONLY_TASKS, read_entries
from scheduler.adapters.pbspro.states import (
    ARRAY_SUBSTATE,
    CHECKS_ARRAYS,
    NEVER_STARTED,
    read_status,
)
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.shared.times import utc_time
from scheduler.model.commands import Reply
from scheduler.model.indices import Indices
from scheduler.model.records import JobRecord

FACTS = {"Resource_List.select": "Chunks", "Resource_List.place": "Placement", "project": "Project"}
NO_PROJECT = ("Project", "_pbs_project_default")
SIZE_OF_ARRAY = "array_indices_submitted"
IS_FILLER = "is_filler"
ARRAY_AGE = "array_age"  # For an ended stand-in, how many seconds ago its array began.
ADDED_ATTRIBUTES = (ARRAY_SUBSTATE, IS_FILLER, ARRAY_AGE, NEVER_STARTED, CHECKS_ARRAYS)

_array_size = lru_cache(maxsize=256)(jobs.array_size)  # every task asks
_TIME = re.compile(r"\w{3} (\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})", re.ASCII)
_NOW = re.compile(rb'"timestamp":\s*([0-9]{1,10})')
_RUNNING = re.compile(r"Running:([0-9]{1,9})")

WITHOUT_TASKS = ("-f", "-F", "json")
IN_FULL = (*WITHOUT_TASKS, "-t")
NO_HISTORY = "not configured to maintain job history"


def with_ids(entries: Mapping[str, Attributes]) -> list[Attributes]:
    """Add to each job its id, and to each task what only its array says.

    Deleted tasks that only filled the range of a rerun are left out.
    """
    wanted = {
        job_id: tasks
        for job_id, job in entries.items()
        if SIZE_OF_ARRAY in job and (tasks := rerun.read_mark(job.get(ONLY_TASKS, "")))
    }
    for job_id, tasks in wanted.items():
        entries[job_id][SIZE_OF_ARRAY] = str(Indices.of(tasks))
    kept = []
    for job_id, job in entries.items():
        job[ID] = job_id
        arguments = job.get("Submit_arguments", "")
        if "[" in job_id and is_id(job_id):
            task = read_id(job_id)
            array = entries.get(task.submission_id, {})
            arguments = array.get("Submit_arguments", arguments)
            if SIZE_OF_ARRAY in array:
                job[SIZE_OF_ARRAY] = array[SIZE_OF_ARRAY]
                job[ARRAY_SUBSTATE] = array.get("substate", "")
            if job.get("job_state") == "Q" and _is_at_its_limit(array):
                job["comment"] = SLOT_LIMIT
            is_filler = task.submission_id in wanted and (
                task.task_index not in wanted[task.submission_id] and not task.is_array
            )
            if is_filler and job.get("job_state") in ("X", "F") and "exec_host" not in job:
                continue
            if is_filler:
                job[IS_FILLER] = "True"
        if array_dependencies.is_checked_by(arguments):
            job[CHECKS_ARRAYS] = "True"
        kept.append(job)
    return kept


def mark_never_started(found: Iterable[Attributes], server: Attributes) -> None:
    """Mark the ended tasks that the server's history would still have if they had started."""
    if server.get("job_history_enable") != "True":
        return
    kept_seconds = read_duration(server.get("job_history_duration", "")) or USUAL_HISTORY_SECONDS
    for job in found:
        if ARRAY_AGE in job and int(job[ARRAY_AGE]) < kept_seconds:
            job[NEVER_STARTED] = "True"


def _is_stand_in(job: Attributes) -> bool:
    """Tell whether this is a task that the server has no job for.

    For such a task, it repeats the array's times, comment and status.
    """
    if job.keys() & {"array_index", "exec_host"} or not is_id(job[ID]):
        return False
    return read_id(job[ID]).task_index is not None


def has_fillers(tasks: Iterable[Listed]) -> bool:
    """Tell whether an array still has waiting tasks that were only to fill a rerun's range."""
    return any(IS_FILLER in each.attributes and not each.record.state.is_final for each in tasks)


def _is_at_its_limit(array: Attributes) -> bool:
    """Tell whether the array runs as many tasks as it may.

    The scheduler leaves no comment on an array that has begun.
    """
    limit = read_count(array.get("max_run_subjobs", ""))
    running = _RUNNING.search(array.get("array_state_count", ""))
    return bool(limit and running and int(running[1]) >= limit)


def read_job(job: Attributes) -> JobRecord:
    job_id = read_id(job[ID])
    is_stand_in = _is_stand_in(job)
    status = read_status(job, is_whole=not (is_stand_in or job_id.is_array))
    waits = status.state in WAITING
    # A job that only found that its dependency had failed has run none of the user's commands.
    has_started = not (waits or status.reason == DEPENDENCY_FAILED)
    hosts = jobs.hosts(job) if has_started else ()
    runs = 0 if is_stand_in else read_count(job.get("run_count", "")) or 0
    size = _array_size(job[SIZE_OF_ARRAY]) if SIZE_OF_ARRAY in job else None
    ends = ("obittime", "history_timestamp", "mtime")
    has_end = status.state.is_final and not (is_stand_in and job.get("job_state") == "X")
    facts = tuple(each for each in jobs.facts(job, FACTS) if each != NO_PROJECT)
    record = JobRecord(
        id=job[ID],
        submission_id=job_id.submission_id,
        task_count=(size if job_id.is_array else None) or 1,
        batch_size=size,
        name=job.get("Job_Name", ""),
        user=jobs.owner(job),
        account=job.get("Account_Name", ""),
        queue=job.get("queue", ""),
        native_state=job.get("job_state", ""),
        **status._asdict(),
        restarts=runs if waits else max(runs - 1, 0),
        nodes=jobs.folded(hosts),
        node_count=len(hosts) or read_count(job.get("Resource_List.nodect", "")),
        cpus=read_count(job.get("Resource_List.ncpus", "")),
        memory_bytes=read_size(job.get("Resource_List.mem", "")),
        gpus=read_count(job.get("Resource_List.ngpus", "")),
        time_limit_seconds=read_duration(job.get("Resource_List.walltime", "")),
        submitted_at=read_time(job.get("ctime", "")),
        started_at=read_time(job.get("stime", "")) if has_started and not is_stand_in else None,
        ended_at=next((read_time(job[n]) for n in ends if n in job), None) if has_end else None,
        directory=job.get(DIRECTORY, ""),
        facts=facts + (((jobs.FIRST_NODE, hosts[0]),) if len(hosts) > 1 else ()),
        dependencies=depend.read(job.get("depend", ""), job_id.server),
    )
    return jobs.final_use(job, record)


@lru_cache(maxsize=4096)
def read_time(text: str) -> datetime | None:
    """Read seconds since the epoch, or `Fri Dec 25 17:13:39 2026` from a qstat that ran in UTC."""
    if seconds := read_count(text):
        return datetime.fromtimestamp(seconds, UTC)
    if not (match := _TIME.fullmatch(text)):
        return None
    day, hour, minute, second, year = map(int, match.groups()[1:])
    return utc_time(year, match[1], day, hour, minute, second)


def jobs_in(reply: Reply) -> list[Attributes]:
    """Return the attributes of each job in qstat's JSON, with the job's id among them."""
    found = with_ids(read_entries(reply, "Jobs"))
    now = _NOW.search(reply.stdout)
    for job in found:
        if job.get("job_state") in ("X", "F") and _is_stand_in(job):
            if not (began := read_time(job.get("stime", ""))):
                job[NEVER_STARTED] = "True"
            elif now:
                job[ARRAY_AGE] = str(int(now[1]) - int(began.timestamp()))
    return found
