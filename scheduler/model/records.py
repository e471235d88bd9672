"""What schedulers report, in one vocabulary. Unknown values are None or empty."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from scheduler.model.dependencies import Dependency
from scheduler.model.states import Cause, State

# Labelled values that only some schedulers have, shown as they are: ("Master host", "node01").
Facts = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class AttemptRecord:
    """A time for which a job ran before it was put back in the queue."""

    started_at: datetime
    ended_at: datetime
    suspended_seconds: int = 0
    cpus: int | None = None
    gpus: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRecord:
    """A job, one task of an array, or a range of tasks that the scheduler lists as one."""

    id: str  # as the scheduler prints it: 123, 123_4, 123_[5-9%2], 123+1
    submission_id: str  # what the submit command answered: 123 for all of the above
    is_range: bool = False  # tasks that have not started; the id changes as they do
    task_count: int = 1
    indices: str = ""  # of a range whose id does not name its tasks: theirs, as in 4-9,12
    batch_size: int | None = None  # how many tasks the submission had, if the scheduler says
    name: str = ""
    user: str = ""
    group: str = ""
    account: str = ""
    queue: str = ""
    qos: str = ""
    state: State
    native_state: str = ""
    reason: str = ""  # the scheduler's own word for why it waits or how it ended
    cause: Cause | None = None  # only for State.FAILED
    exit_code: int | None = None  # only if the script itself exited
    signal: int | None = None
    restarts: int = 0  # how often it has been requeued
    nodes: str = ""  # folded: node[01-03]
    node_count: int | None = None
    cpus: int | None = None  # cpus, memory and gpus are totals over all nodes
    memory_bytes: int | None = None
    gpus: int | None = None
    time_limit_seconds: int | None = None
    submitted_at: datetime | None = None
    started_at: datetime | None = None  # never an estimate
    ended_at: datetime | None = None  # never an estimate
    # Its run time is from its start until `suspended_at` or its end, less `suspended_seconds`.
    suspended_at: datetime | None = None  # only while it is suspended
    suspended_seconds: int | None = None
    directory: str = ""
    site: str = ""  # where it runs or ran, in a pool that spans several
    facts: Facts = ()  # none that changes at every poll, and none that is private
    dependencies: tuple[Dependency, ...] = ()  # those that the scheduler still lists
    # Only of a job that has ended, and only from accounting.
    cpu_seconds: int | None = None  # over all its cores
    peak_memory_bytes: int | None = None  # comparable with memory_bytes, or else None
    earlier_attempts: tuple[AttemptRecord, ...] = ()  # only from accounting, and never in a list


@dataclass(frozen=True)
class Listing:
    jobs: tuple[JobRecord, ...]
    unreadable: tuple[str, ...] = ()  # entries that were skipped, as they were printed
    # Of a look-up: accounting has answered and is not late, so a task that is absent never started.
    has_all_started_tasks: bool = False


def as_attempts(jobs: Iterable[JobRecord]) -> tuple[AttemptRecord, ...]:
    """Return the attempts that these rows of accounting describe, without those that never ran."""
    return tuple(
        AttemptRecord(
            started_at=job.started_at,
            ended_at=job.ended_at,
            suspended_seconds=job.suspended_seconds or 0,
            cpus=job.cpus,
            gpus=job.gpus,
        )
        for job in jobs
        if job.started_at and job.ended_at
    )


class NodeState(StrEnum):
    IDLE = "idle"
    MIXED = "mixed"
    ALLOCATED = "allocated"
    DRAINING = "draining"  # takes no new jobs, and still has some
    DRAINED = "drained"  # takes no new jobs, and has none
    DOWN = "down"
    UNKNOWN = "unknown"

    @classmethod
    def in_service(cls, cpus_allocated: int, cpus: int) -> "NodeState":
        if not cpus_allocated:
            return cls.IDLE
        return cls.MIXED if cpus_allocated < cpus else cls.ALLOCATED


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeRecord:
    name: str
    state: NodeState
    reason: str = ""
    queues: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # that a job can ask for
    cpus: int
    cpus_allocated: int = 0
    memory_bytes: int | None = None
    memory_allocated_bytes: int | None = None
    gpus: int = 0
    gpus_allocated: int = 0
    # The scheduler's own figures, which may be minutes old.
    load: float | None = None
    memory_used_bytes: int | None = None

    def __post_init__(self) -> None:
        # Most schedulers have one word for a closed node, whether or not jobs are left on it.
        if self.state is NodeState.DRAINED and self.cpus_allocated:
            object.__setattr__(self, "state", NodeState.DRAINING)


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueRecord:
    name: str
    is_default: bool = False
    is_open: bool = True
    # Limits on one job.
    time_limit_seconds: int | None = None
    least_time_seconds: int | None = None
    least_nodes: int | None = None
    most_nodes: int | None = None
    least_cpus: int | None = None
    most_cpus: int | None = None
    most_memory_bytes: int | None = None
    most_running_per_user: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """What a node, or one job on it, used. What was not measured, or made no sense, is None."""

    at: float  # seconds since the epoch; the same for all that were taken together
    seconds: float  # how long a time before `at` it stands for
    node: str  # empty for all of a job's nodes together
    job: str = ""  # as in JobRecord; empty for the whole node
    cpu_cores: float | None = None  # kept busy, on average
    memory_bytes: float | None = None  # without caches
    load: float | None = None
    network_in: float | None = None  # bytes a second
    network_out: float | None = None
    gpus_busy: float | None = None  # two GPUs at 75% make 1.5
    gpu_memory_bytes: float | None = None
