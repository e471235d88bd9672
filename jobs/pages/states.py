"""How a state and its cause are put into words and icons, the same on every page."""

import signal
from contextlib import suppress
from dataclasses import dataclass

from scheduler.states import Cause, State


@dataclass(frozen=True)
class Look:
    label: str
    icon: str


LOOKS = {
    State.DRAFT: Look("Not submitted", "pencil"),
    State.SUBMITTING: Look("Submitting", "paper-airplane"),
    State.QUEUED: Look("Queued", "clock"),
    State.BLOCKED: Look("Blocked", "exclamation-triangle"),
    State.HELD: Look("Held", "hand-raised"),
    State.RUNNING: Look("Running", "play-circle"),
    State.SUSPENDED: Look("Suspended", "pause-circle"),
    State.COMPLETED: Look("Completed", "check-circle"),
    State.FAILED: Look("Failed", "x-circle"),
    State.CANCELLED: Look("Cancelled", "no-symbol"),
    State.ENDED: Look("Ended", "question-mark-circle"),
}

CAUSES: dict[str, str] = {
    Cause.TIME_LIMIT: "out of time",
    Cause.MEMORY: "out of memory",
    Cause.NODE: "its node failed",
    Cause.PREEMPTED: "preempted by another job",
    Cause.NOT_STARTED: "could not start",
}


def describe(
    state: str, cause: str = "", exit_code: int | None = None, number: int | None = None
) -> str:
    """Such as “Failed: exit code 3”. `number` is the signal's."""
    label = LOOKS[State(state)].label
    if state != State.FAILED:
        return label
    if cause in CAUSES:
        return f"{label}: {CAUSES[cause]}"
    if cause == Cause.SIGNAL and number:
        with suppress(ValueError):
            return f"{label}: killed by {signal.Signals(number).name}"
        return f"{label}: killed by signal {number}"
    return f"{label}: exit code {exit_code}" if exit_code else label
