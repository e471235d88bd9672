"""Builds records, details and usage from the attributes that Torque and PBS Pro both give a job."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from scheduler.adapters.pbs.ids import range_id, read_id
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_duration, read_size
from scheduler.adapters.shared.states import WAITING
from scheduler.model.arrays import parse_array
from scheduler.model.records import Facts, JobRecord
from scheduler.model.states import State
from scheduler.notation import hostlists

ID = "Job_Id"
ENVIRONMENT = "Variable_List"
FIRST_NODE = "First node"
# This variable names an array's real tasks, where it was submitted with more.
ONLY_TASKS = "JOBDECK_TASKS"


def final_use(job: Attributes, record: JobRecord) -> JobRecord:
    """Add a finished job's CPU time and memory, which are both sums over its nodes.

    A job that was too short to be measured has 0kb.
    """
    if not record.state.is_final or not record.started_at:
        return record
    return replace(
        record,
        cpu_seconds=read_duration(job.get("resources_used.cput", "")),
        peak_memory_bytes=read_size(job.get("resources_used.mem", "")) or None,
    )


def hosts(job: Attributes) -> tuple[str, ...]:
    """Return each of the job's hosts once, beginning with the one that runs the script."""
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
    """Fold the tasks that wait alike into ranges, and drop an array's record if it has tasks.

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
