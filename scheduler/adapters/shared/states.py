"""What adapters use to translate a scheduler's states and reasons into Jobdeck's."""

import re
from typing import Generic, NamedTuple, TypeVar

from scheduler.model.states import Cause, State

T = TypeVar("T")

WAITING = (State.QUEUED, State.BLOCKED, State.HELD)


class Status(NamedTuple):
    """A job's state with all that explains it, under the names of a `JobRecord`'s fields."""

    state: State
    reason: str = ""
    cause: Cause | None = None
    exit_code: int | None = None
    signal: int | None = None


class ReasonTable(Generic[T]):
    """Regular expressions for a scheduler's reasons, each with what the reason means.

    The first row that matches counts, so a particular reason goes above a general one.
    """

    def __init__(
        self, *rows: tuple[T, str], default: T, ignore_case: bool = True, at_start: bool = False
    ) -> None:
        flags = re.IGNORECASE if ignore_case else 0
        form = r"\A(?:{})" if at_start else "{}"
        self._rows = [(meaning, re.compile(form.format(text), flags)) for meaning, text in rows]
        self._default = default

    def look_up(self, reason: str) -> T:
        found = (meaning for meaning, pattern in self._rows if pattern.search(reason))
        return next(found, self._default)


def exit_status(exit_code: int, signal: int | None) -> Status:
    """Return the status of a job whose script was killed by a signal, or else exited by itself."""
    if signal is not None:
        return Status(State.FAILED, cause=Cause.SIGNAL, signal=signal)
    if exit_code:
        return Status(State.FAILED, cause=Cause.EXIT_CODE, exit_code=exit_code)
    return Status(State.COMPLETED, exit_code=0)
