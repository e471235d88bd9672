"""The words and icon for each job state and cause of failure, which are the same on every page."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.model.states import FINAL_STATES, QUEUE_STATES, Cause, State


@dataclass(frozen=True)
class StateStyle:
    label: str
    icon: str


STATE_STYLES = {
    State.DRAFT: StateStyle("Not submitted", "pencil"),
    State.SUBMITTING: StateStyle("Submitting", "paper-airplane"),
    State.QUEUED: StateStyle("Queued", "clock"),
    State.BLOCKED: StateStyle("Blocked", "exclamation-triangle"),
    State.HELD: StateStyle("Held", "hand-raised"),
    State.RUNNING: StateStyle("Running", "play-circle"),
    State.SUSPENDED: StateStyle("Suspended", "pause-circle"),
    State.COMPLETED: StateStyle("Completed", "check-circle"),
    State.FAILED: StateStyle("Failed", "x-circle"),
    State.CANCELLED: StateStyle("Cancelled", "no-symbol"),
    State.ENDED: StateStyle("Ended", "question-mark-circle"),
}

UNSUCCESSFUL = (State.FAILED, State.CANCELLED, State.ENDED)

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
    """Return a state in words, such as “Failed: exit code 3”. `number` is the signal's number."""
    label = STATE_STYLES[State(state)].label
    if state != State.FAILED:
        return label
    if cause in CAUSES:
        return f"{label}: {CAUSES[cause]}"
    if cause == Cause.SIGNAL and number:
        return f"{label}: killed by {signal_name(number)}"
    return f"{label}: exit code {exit_code}" if exit_code else label


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


@dataclass(frozen=True)
class Progress:
    """The progress of an array or a batch, from the states of its tasks."""

    counts: Mapping[str, int]  # The number of tasks in each state.

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def done(self) -> int:
        return sum(self.counts.get(state, 0) for state in FINAL_STATES)

    @property
    def left(self) -> int:
        return self.total - self.done

    @property
    def by_state(self) -> list[tuple[State, int]]:
        return [(state, self.counts[state]) for state in STATE_STYLES if self.counts.get(state)]

    @property
    def summary(self) -> str:
        """The counts in words, such as “3 completed, 1 failed”."""
        return ", ".join(
            f"{count:,} {STATE_STYLES[state].label.lower()}" for state, count in self.by_state
        )

    @property
    def breakdown(self) -> str:
        """The text that follows “3 of 10 done”, such as “, 1 failed, 2 running, 5 queued”."""
        listed = [
            state for state in (*UNSUCCESSFUL, *QUEUE_STATES, State.DRAFT) if self.counts.get(state)
        ]
        return "".join(
            f", {self.counts[state]:,} {STATE_STYLES[state].label.lower()}" for state in listed
        )
