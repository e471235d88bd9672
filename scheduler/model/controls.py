"""Defines the controls, such as stop and hold, that can be applied to a job in a queue."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from scheduler.model.states import State

# The signals that a user may send. STOP and CONT are left out, since a job should be suspended and
# resumed through the scheduler.
SIGNALS = ("USR1", "USR2", "HUP", "INT", "QUIT", "TERM", "KILL")


class Control(StrEnum):
    """A kind of thing that can be done to a waiting or running job."""

    STOP = "stop"
    HOLD = "hold"
    RELEASE = "release"
    SUSPEND = "suspend"
    RESUME = "resume"
    # The signal goes to the script and, where the scheduler can, to what the script has started.
    SIGNAL = "signal"
    # The priority is set to one fixed, low level, and is never raised.
    LOWER_PRIORITY = "lower-priority"
    REQUEUE = "requeue"
    CLEAR_ERROR = "clear-error"

    @property
    def can_be_repeated(self) -> bool:
        """Whether applying the control twice has the same effect as applying it once."""
        return self not in (Control.SIGNAL, Control.REQUEUE)


_WAITING = frozenset({State.QUEUED, State.BLOCKED, State.HELD})
_STARTED = frozenset({State.RUNNING, State.SUSPENDED})
# The states in which each control has a meaning, on every scheduler that has the control.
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
    """A control as an adapter receives it, with its signal if it has one."""

    control: Control
    signal: str = ""  # One of SIGNALS, if the control is Control.SIGNAL.


@dataclass(frozen=True)
class Refusal:
    """The reason why an order was not carried out on one job."""

    words: str  # The scheduler's own message.
    lacks_rights: bool = False  # Whether an operator, or the job's owner, could have done it.


# To rerun scattered tasks, some schedulers are given a held range, from which the other tasks are
# then deleted. This refuses to release the range while they remain.
UNFINISHED_RERUN = Refusal(
    "This rerun still has tasks that were not to run again, so it stays held. "
    "Stop it, and run the tasks again."
)

Refusals = Mapping[str, Refusal]  # The key is the job's id, as it was given.
