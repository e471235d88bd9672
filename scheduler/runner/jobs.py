"""What the queue knows about a job. Times are seconds since the epoch."""

from dataclasses import dataclass

from scheduler.indices import Indices
from scheduler.states import Cause, State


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


@dataclass(frozen=True)
class Status:
    state: State
    cause: Cause | None = None
    reason: str = ""
    exit_code: int | None = None
    signal: int | None = None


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

    @property
    def id(self) -> str:
        if self.tasks:
            limit = f"%{self.job.array_limit}" if self.job.array_limit else ""
            return f"{self.job.id}_[{self.tasks}{limit}]"
        return str(self.job.id) if self.task is None else f"{self.job.id}_{self.task}"
