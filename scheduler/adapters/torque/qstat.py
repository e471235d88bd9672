"""Turns a Torque job's attributes into a record."""

import posixpath
from datetime import UTC, datetime
from functools import lru_cache

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.ids import read_id
from scheduler.adapters.pbs.jobs import ENVIRONMENT, ID
from scheduler.adapters.pbs.options import depend
from scheduler.adapters.pbs.options.node_request import read_groups
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_count, read_duration, read_size
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.torque.states import read_status
from scheduler.model.records import JobRecord

FACTS = {"Resource_List.nodes": "Nodes requested"}


def read_job(job: Attributes) -> JobRecord:
    job_id = read_id(job.get(ID, ""))
    status = read_status(job)
    # A job that was requeued keeps the node and the start time of its last attempt.
    waits = status.state in WAITING
    hosts = () if waits else jobs.hosts(job)
    starts = read_count(job.get("start_count", "")) or 0
    node_count, cpus, gpus = _requested(job)
    cpus = (count_slots(job["exec_host"].split("+")) if hosts else None) or cpus
    name = job.get("Job_Name", "")
    size = jobs.array_size(job["job_array_request"]) if "job_array_request" in job else None
    ended_at = _time(job, "comp_time") or _time(job, "mtime")
    record = JobRecord(
        id=job[ID],
        submission_id=job_id.submission_id,
        task_count=(size if job_id.is_array else None) or 1,
        batch_size=size,
        name=name if job_id.task_index is None else name.removesuffix(f"-{job_id.task_index}"),
        user=jobs.owner(job),
        group=job.get("egroup", ""),
        account=job.get("Account_Name", ""),
        queue=job.get("queue", ""),
        qos=job.get("Resource_List.qos", ""),
        native_state=job.get("job_state", ""),
        **status._asdict(),
        restarts=starts if waits else max(starts - 1, 0),
        nodes=jobs.folded(hosts),
        node_count=len(hosts) or node_count,
        cpus=cpus,
        memory_bytes=_memory(job, cpus),
        gpus=gpus,
        time_limit_seconds=read_duration(job.get("Resource_List.walltime", "")),
        submitted_at=_time(job, "ctime") or _time(job, "qtime"),
        started_at=None if waits else _time(job, "start_time"),
        ended_at=ended_at if status.state.is_final else None,
        directory=_directory(job),
        facts=jobs.facts(job, FACTS) + (((jobs.FIRST_NODE, hosts[0]),) if len(hosts) > 1 else ()),
        dependencies=depend.read(job.get("depend", ""), job_id.server),
    )
    return jobs.final_use(job, record)


def count_slots(places: list[str]) -> int:
    """Count the cores in `node02/0-2,5`, or in the older form with `node02/0` for each core."""
    return sum(slots_in(part) for each in places for part in each.partition("/")[2].split(","))


def slots_in(text: str) -> int:
    first, _, last = text.strip().partition("-")
    low, high = read_count(first), read_count(last or first)
    return 0 if low is None or high is None else max(high - low + 1, 0)


def _requested(job: Attributes) -> tuple[int | None, int | None, int | None]:
    """Return the total numbers of nodes, cores and GPUs that the job asked for."""
    loose = read_count(job.get("Resource_List.procs", ""))
    if not (request := job.get("Resource_List.nodes")):
        cpus = loose or read_count(job.get("Resource_List.ncpus", ""))
        return read_count(job.get("Resource_List.nodect", "")), cpus, None
    return _totals(request, loose or 0)


@lru_cache(maxsize=4096)
def _totals(request: str, loose_cores: int) -> tuple[int, int, int | None]:
    groups = read_groups(request)
    return (
        sum(group.count for group in groups),
        sum(group.count * (group.amount("ppn") or 1) for group in groups) + loose_cores,
        sum(group.count * (group.amount("gpus") or 0) for group in groups) or None,
    )


def _memory(job: Attributes, cpus: int | None) -> int | None:
    for_each_core = read_size(job.get("Resource_List.pmem", ""))
    in_all = read_size(job.get("Resource_List.mem", ""))
    return in_all or (for_each_core * cpus if for_each_core and cpus else None)


def _directory(job: Attributes) -> str:
    names = (f"{ENVIRONMENT}.PBS_O_INITDIR", "init_work_dir", f"{ENVIRONMENT}.PBS_O_WORKDIR")
    return next((posixpath.normpath(job[name]) for name in names if job.get(name)), "")


def _time(job: Attributes, name: str) -> datetime | None:
    seconds = read_count(job.get(name, ""))
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
