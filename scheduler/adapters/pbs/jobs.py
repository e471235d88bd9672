"""Records, details and figures of use from the attributes that both schedulers give a job."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from scheduler.adapters.pbs.ids import range_id, read_id
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_duration, read_size
from scheduler.adapters.shared.states import WAITING, Status
from scheduler.model.arrays import parse_array
from scheduler.model.records import Facts, JobRecord
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

ID = "Job_Id"
ENVIRONMENT = "Variable_List"
SIGNALLED = 256  # is added to the signal's number in an exit status
DEPENDENCY = "Dependency"
DEPENDENCY_FAILED = "Dependency failed"
SLOT_LIMIT = "Array slot limit"
START_TIME = "Waiting for its start time"
FIRST_NODE = "First node"
# The variable that names an array's real tasks, where it was submitted with more.
ONLY_TASKS = "JOBDECK_TASKS"
HOLDS = {"u": "User hold", "o": "Operator hold", "s": "System hold", "p": "Bad password"}

_ABOUT_THE_PAST = re.compile(r"Job (?:started on|run at|Array Began)")
_AMOUNTS = re.compile(r" \(R: .*\)$")  # what is free just now, which would change at every poll
_WAITS_FOR_JOBS = re.compile(r"(?:^|,)(?:after|on:|syncwith|runone)")
_OBSTACLE = re.compile(r"Can Never Run|\blimit\b|Queue not started", re.IGNORECASE)


def waiting(job: Attributes) -> Status:
    """For a job that has not started, which includes one in a state that is not known."""
    comment = _AMOUNTS.sub("", job.get("comment", ""))
    comment = "" if _ABOUT_THE_PAST.match(comment) else comment
    letter = job.get("job_state")
    # A hold or a start time leaves in place the comment on why the job waited before.
    own_words = "" if comment.startswith(("Not Running", "Can Never Run")) else comment
    if letter == "W":
        return Status(State.BLOCKED, own_words or START_TIME)
    if letter != "H":
        return Status(State.BLOCKED if _OBSTACLE.search(comment) else State.QUEUED, comment)
    kinds = ", ".join(HOLDS[each] for each in holds(job))
    if not kinds and "s" in job.get("Hold_Types", ""):
        return Status(State.BLOCKED, DEPENDENCY)
    if not kinds and "l" in job.get("Hold_Types", ""):
        return Status(State.BLOCKED, SLOT_LIMIT)
    return Status(State.HELD, ": ".join(filter(None, (kinds, own_words))))


def holds(job: Attributes) -> str:
    """Those that someone can release. A dependency shows as a system hold, which is not one."""
    letters = job.get("Hold_Types", "")
    if _WAITS_FOR_JOBS.search(job.get("depend", "")):
        letters = letters.replace("s", "")
    return "".join(each for each in HOLDS if each in letters)


def final_use(job: Attributes, record: JobRecord) -> JobRecord:
    """Both figures are sums over the job's nodes. A job too short to be measured has 0kb."""
    if not record.state.is_final or not record.started_at:
        return record
    return replace(
        record,
        cpu_seconds=read_duration(job.get("resources_used.cput", "")),
        peak_memory_bytes=read_size(job.get("resources_used.mem", "")) or None,
    )


def exited(status: int) -> Status:
    """For a status that is the script's own."""
    if status > SIGNALLED:
        return Status(State.FAILED, cause=Cause.SIGNAL, signal=status % 128)
    if status:
        return Status(State.FAILED, cause=Cause.EXIT_CODE, exit_code=status)
    return Status(State.COMPLETED, exit_code=0)


def hosts(job: Attributes) -> tuple[str, ...]:
    """Each once, beginning with the one that runs the script."""
    names = (part.partition("/")[0] for part in job.get("exec_host", "").split("+"))
    return tuple(dict.fromkeys(filter(None, names)))


@lru_cache(maxsize=4096)
def folded(names: tuple[str, ...]) -> str:
    return hostlists.fold(names)


def owner(job: Attributes) -> str:
    return job.get("Job_Owner", "").partition("@")[0] or job.get("euser", "")


def facts(job: Attributes, labels: dict[str, str]) -> Facts:
    return tuple((label, job[name]) for name, label in labels.items() if job.get(name))


def array_size(indices: str) -> int | None:
    try:
        return parse_array(indices).count
    except ValueError:
        return None


def with_waiting_tasks_folded(records: Iterable[JobRecord]) -> tuple[JobRecord, ...]:
    """Also leaves out an array's own record if its tasks are there.

    Tasks that were deleted before they started stay apart. More may be deleted, and the server
    forgets them one by one, so no group of them would keep its id.
    """
    by_id = {record.id: (read_id(record.id), record) for record in records}
    with_tasks = {job.submission_id for job, _ in by_id.values() if job.task_index is not None}
    kept = []
    groups: dict[tuple[str, State, str], dict[int, JobRecord]] = defaultdict(dict)
    for job, record in by_id.values():
        waits = record.state in WAITING and not record.restarts
        if job.task_index is not None and waits:
            groups[record.submission_id, record.state, record.reason][job.task_index] = record
        elif record.id not in with_tasks:
            kept.append(replace(record, is_range=True) if job.is_array and waits else record)
    for (array_id, _, _), tasks in groups.items():
        whole = range_id(array_id, tasks)
        kept.append(replace(tasks[min(tasks)], id=whole, is_range=True, task_count=len(tasks)))
    return tuple(kept)
