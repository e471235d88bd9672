"""Defines what the queue stores about a job. Times are seconds since the epoch."""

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
    directory: str  # This is for display. `Launch` has the exact bytes.
    cores: int
    memory_bytes: int | None
    time_limit_seconds: int | None
    array_limit: int | None
    submitted_at: float
    array_size: int | None = None
    may_requeue: bool = True
    # Whether the job is cancelled when a dependency can never be met. Otherwise it goes on waiting.
    ends_if_doomed: bool = False


@dataclass(frozen=True, kw_only=True)
class Launch:
    """All that is needed to start the script. It may hold secrets, so it is deleted at the end."""

    script: str
    directory: str
    environment: dict[str, str]
    umask: int
    soft_limits: dict[str, int]  # The keys are the names in the module `resource`.
    output: str  # This and `error` are file name patterns, as in sbatch.
    error: str | None
    append: bool
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Condition:
    """A dependency on another job or one of its tasks. It is deleted once it is met."""

    after: After
    job_id: int
    task: int | None = None
    is_doomed: bool = False  # Whether it can never be met.

    @property
    def id(self) -> str:
        return str(self.job_id) if self.task is None else f"{self.job_id}_{self.task}"


@dataclass(frozen=True)
class Status:
    """An entry's state and, once it has ended, how it ended and what it used."""

    state: State
    cause: Cause | None = None
    reason: str = ""
    exit_code: int | None = None
    signal: int | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One row of the queue: a plain job, one task of an array, or a range of waiting tasks."""

    key: int
    job: Job
    task: int | None
    tasks: Indices | None
    number: int | None  # This is SLURM_JOB_ID, which is different for every task.
    token: str | None  # The name of the job's private directory, once it has started.
    status: Status
    started_at: float | None
    ended_at: float | None
    is_lowered: bool = False
    restarts: int = 0
    # While it is suspended, its stored state stays RUNNING, because it keeps its cores.
    suspended_at: float | None = None
    suspended_seconds: float = 0  # The total of the suspensions before `suspended_at`.

    @property
    def task_count(self) -> int:
        return len(self.tasks) if self.tasks else 1

    @property
    def state(self) -> State:
        return State.SUSPENDED if self.suspended_at else self.status.state

    def seconds_run(self, now: float) -> float:
        """Return the time that counts against the time limit, which leaves out suspensions."""
        until = self.suspended_at or self.ended_at or now
        return max(until - (self.started_at or until) - self.suspended_seconds, 0)

    @property
    def id(self) -> str:
        if self.tasks:
            limit = f"%{self.job.array_limit}" if self.job.array_limit else ""
            return f"{self.job.id}_[{self.tasks}{limit}]"
        return str(self.job.id) if self.task is None else f"{self.job.id}_{self.task}"
