"""The one vocabulary of job states that every scheduler's words are translated into."""

from enum import StrEnum


class State(StrEnum):
    DRAFT = "draft"
    SUBMITTING = "submitting"
    QUEUED = "queued"
    BLOCKED = "blocked"  # a limit, a dependency or an error keeps it from starting
    HELD = "held"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    ENDED = "ended"  # it left the queue and the scheduler cannot say how

    @property
    def is_final(self) -> bool:
        return self in FINAL_STATES


QUEUE_STATES = (State.RUNNING, State.QUEUED, State.BLOCKED, State.HELD, State.SUSPENDED)
FINAL_STATES = (State.COMPLETED, State.FAILED, State.CANCELLED, State.ENDED)


class Cause(StrEnum):
    """Why a job failed."""

    EXIT_CODE = "exit_code"
    SIGNAL = "signal"
    TIME_LIMIT = "time_limit"
    MEMORY = "memory"
    NODE = "node"
    PREEMPTED = "preempted"
    NOT_STARTED = "not_started"  # the scheduler gave up before the script ran
