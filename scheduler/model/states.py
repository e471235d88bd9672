"""Defines the job states into which every scheduler's own words are translated."""

from enum import StrEnum


class State(StrEnum):
    DRAFT = "draft"
    SUBMITTING = "submitting"
    QUEUED = "queued"
    BLOCKED = "blocked"  # A limit, a dependency or an error keeps the job from starting.
    HELD = "held"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    ENDED = "ended"  # The job has left the queue, and the scheduler cannot say how it ended.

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
    NOT_STARTED = "not_started"  # The scheduler gave up before the script ran.
