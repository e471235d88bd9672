"""What the queue knows about a job. Times are seconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.model.dependencies import After
from scheduler.model.indices import Indices
from scheduler.model.states import Cause, State


@dataclass(frozen=True, kw_only=True)
class Job:
    """One submission. For an array, the resources are those of each task."""

    id: int
    name: str
    directory: str  # for display; `Launch` has the exact bytes
    cores: int
    memory_bytes: int | None
    time_limit_seconds: int | None
    array_limit: int | None
    submitted_at: float
    array_size: int | None = None
    may_requeue: bool = True
    ends_if_doomed: bool = False  # when a dependency can never be met; else it waits on


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What it takes to start the script. It may hold secrets, so it goes when the job is over."""

    script: str
    directory: str
    environment: dict[str, str]
    umask: int
    soft_limits: dict[str, int]  # by the names in `resource`
    output: str  # file name patterns, as in sbatch
    error: str | None
    append: bool
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Condition:
    """What another job, or one task of it, must do first. It is forgotten once it is met."""

    after: After
    job_id: int
    task: int | None = None
    is_doomed: bool = False  # it can never be met

    @property
    def id(self) -> str:
        return str(self.job_id) if self.task is None else f"{self.job_id}_{self.task}"


@dataclass(frozen=True)
class Status:
    state: State
    cause: Cause | None = None
    reason: str = ""
    exit_code: int | None = None
    signal: int | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A line of the queue: a plain job, one task of an array, or tasks that have not started."""

    key: int
    job: Job
    task: int | None
    tasks: Indices | None
    number: int | None  # SLURM_JOB_ID, which is different for every task
    token: str | None  # names the workspace, once started
    status: Status
    started_at: float | None
    ended_at: float | None
    is_lowered: bool = False
    restarts: int = 0
    suspended_at: float | None = None  # its state stays RUNNING, as it keeps its cores
    suspended_seconds: float = 0  # before `suspended_at`

    @property
    def task_count(self) -> int:
        return len(self.tasks) if self.tasks else 1

    @property
    def state(self) -> State:
        return State.SUSPENDED if self.suspended_at else self.status.state

    def seconds_run(self, now: float) -> float:
        """What counts against its time limit."""
        until = self.suspended_at or self.ended_at or now
        return max(until - (self.started_at or until) - self.suspended_seconds, 0)

    @property
    def id(self) -> str:
        if self.tasks:
            limit = f"%{self.job.array_limit}" if self.job.array_limit else ""
            return f"{self.job.id}_[{self.tasks}{limit}]"
        return str(self.job.id) if self.task is None else f"{self.job.id}_{self.task}"
