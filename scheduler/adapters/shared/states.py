"""What a scheduler's word for a job's state comes to."""

from typing import NamedTuple

from scheduler.model.states import Cause, State

WAITING = (State.QUEUED, State.BLOCKED, State.HELD)


class Standing(NamedTuple):
    """A job's state, and all that explains it. The names are those of a `JobRecord`'s fields."""

    state: State
    reason: str = ""
    cause: Cause | None = None
    exit_code: int | None = None
    signal: int | None = None
