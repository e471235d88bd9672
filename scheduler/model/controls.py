"""What can be done to a job that is in a queue."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from scheduler.model.states import State

# STOP and CONT are left to suspending and resuming, of which the scheduler knows.
SIGNALS = ("USR1", "USR2", "HUP", "INT", "QUIT", "TERM", "KILL")


class Control(StrEnum):
    STOP = "stop"
    HOLD = "hold"
    RELEASE = "release"
    SUSPEND = "suspend"
    RESUME = "resume"
    SIGNAL = "signal"  # to the script, and to what it has started where the scheduler can
    LOWER_PRIORITY = "lower-priority"  # to one fixed, low level, and never upwards
    REQUEUE = "requeue"
    CLEAR_ERROR = "clear-error"

    @property
    def can_be_repeated(self) -> bool:
        """Whether doing it twice is the same as doing it once."""
        return self not in (Control.SIGNAL, Control.REQUEUE)


_WAITING = frozenset({State.QUEUED, State.BLOCKED, State.HELD})
_STARTED = frozenset({State.RUNNING, State.SUSPENDED})
# The states in which each has a meaning, on every scheduler that has it.
APPLIES_TO: Mapping[Control, frozenset[State]] = {
    Control.STOP: _WAITING | _STARTED,
    Control.HOLD: _WAITING - {State.HELD},
    Control.RELEASE: frozenset({State.HELD}),
    Control.SUSPEND: frozenset({State.RUNNING}),
    Control.RESUME: frozenset({State.SUSPENDED}),
    Control.SIGNAL: frozenset({State.RUNNING}),
    Control.LOWER_PRIORITY: _WAITING,
    Control.REQUEUE: _STARTED,
    Control.CLEAR_ERROR: frozenset({State.BLOCKED}),
}


@dataclass(frozen=True)
class Order:
    control: Control
    signal: str = ""  # one of SIGNALS, for Control.SIGNAL


@dataclass(frozen=True)
class Refusal:
    """Why an order was not carried out on one job."""

    words: str  # the scheduler's own
    lacks_rights: bool = False  # an operator, or the job's owner, could have done it


# Some schedulers run scattered tasks again as a held range, from which the others are deleted.
UNFINISHED_RERUN = Refusal(
    "This rerun still has tasks that were not to run again, so it stays held. "
    "Stop it, and run the tasks again."
)

Refusals = Mapping[str, Refusal]  # by the id as it was given
