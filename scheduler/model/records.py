"""Defines the jobs, nodes, queues and samples that every adapter reports in the same form.

A value that is not known is None or empty.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from scheduler.model.dependencies import Dependency
from scheduler.model.states import Cause, State

# Labelled values that only some schedulers have, such as ("Master host", "node01"). Pages show them
# as they are.
Facts = tuple[tuple[str, str], ...]
# This fact holds a second exit code, which the scheduler does not tell from the job's `exit_code`.
OTHER_EXIT_CODE = "Other possible exit code"


@dataclass(frozen=True, slots=True, kw_only=True)
class AttemptRecord:
    """A period for which a job ran before it was put back in the queue."""

    started_at: datetime
    ended_at: datetime
    suspended_seconds: int = 0
    cpus: int | None = None
    gpus: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRecord:
    """A job, one task of an array, or a range of tasks that the scheduler lists as one."""

    id: str  # As the scheduler prints it: 123, 123_4, 123_[5-9%2] or 123+1.
    submission_id: str  # The id that the submit command gave: 123 for all of the above.
    # A range holds tasks that have not started. Its id changes as they start.
    is_range: bool = False
    task_count: int = 1
    indices: str = ""  # The tasks of a range whose id does not name them, such as 4-9,12.
    batch_size: int | None = None  # How many tasks the submission had, if the scheduler says.
    name: str = ""
    user: str = ""
    group: str = ""
    account: str = ""
    queue: str = ""
    qos: str = ""
    state: State
    native_state: str = ""
    reason: str = ""  # The scheduler's own word for why the job waits, or how it ended.
    cause: Cause | None = None  # It is set only for State.FAILED.
    exit_code: int | None = None  # It is set only if the script itself exited.
    signal: int | None = None
    restarts: int = 0  # How often the job has been requeued.
    nodes: str = ""  # A folded host list, such as node[01-03].
    node_count: int | None = None
    cpus: int | None = None  # The CPUs, the memory and the GPUs are totals over all nodes.
    memory_bytes: int | None = None
    gpus: int | None = None
    time_limit_seconds: int | None = None
    submitted_at: datetime | None = None
    started_at: datetime | None = None  # This is never an estimate.
    ended_at: datetime | None = None  # This is never an estimate.
    # A job's run time is from its start until `suspended_at` or its end, less `suspended_seconds`.
    suspended_at: datetime | None = None  # It is set only while the job is suspended.
    suspended_seconds: int | None = None
    directory: str = ""
    site: str = ""  # Where the job runs or ran, in a pool that spans several sites.
    facts: Facts = ()  # No fact may be private, or change at every poll.
    dependencies: tuple[Dependency, ...] = ()  # Those that the scheduler still lists.
    # These are known only for a job that has ended, and only from accounting.
    cpu_seconds: int | None = None  # The total over all the job's cores.
    peak_memory_bytes: int | None = None  # It is None unless it is comparable with `memory_bytes`.
    # These come only from accounting, and never in a listing of the queue.
    earlier_attempts: tuple[AttemptRecord, ...] = ()


@dataclass(frozen=True)
class Listing:
    """The jobs that a scheduler has listed, or that it has found in a look-up."""

    jobs: tuple[JobRecord, ...]
    unreadable: tuple[str, ...] = ()  # The entries that were skipped, as they were printed.
    # In a look-up, this says that accounting has answered and is up to date. A task that is absent
    # has then never started.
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
    DRAINING = "draining"  # The node takes no new jobs, and still has some.
    DRAINED = "drained"  # The node takes no new jobs, and has none.
    DOWN = "down"
    UNKNOWN = "unknown"

    @classmethod
    def in_service(cls, cpus_allocated: int, cpus: int) -> "NodeState":
        """Return the state of a node that takes jobs, by how many of its CPUs are allocated."""
        if not cpus_allocated:
            return cls.IDLE
        return cls.MIXED if cpus_allocated < cpus else cls.ALLOCATED


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeRecord:
    name: str
    state: NodeState
    reason: str = ""
    queues: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # The features that a job can ask for.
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
    # These are the queue's limits on a single job.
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
    """What a node, or one job on it, used. A figure is None if it is unknown or implausible."""

    at: float  # Seconds since the epoch. Samples that were taken together have the same time.
    seconds: float  # The length of the period before `at` that the sample covers.
    node: str  # It is empty if the sample covers all of a job's nodes together.
    job: str = ""  # The id as in JobRecord, or empty if the sample covers the whole node.
    cpu_cores: float | None = None  # How many cores were busy, on average.
    memory_bytes: float | None = None  # Caches are not counted.
    load: float | None = None
    network_in: float | None = None  # Bytes a second.
    network_out: float | None = None
    gpus_busy: float | None = None  # Two GPUs at 75% make 1.5.
    gpu_memory_bytes: float | None = None
