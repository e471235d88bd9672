"""Lists the legs of a run that continues past its time limit, as pages and the API show them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from jobs.composer.models import Leg, Run
from scheduler.in_job.legs import Ending
from scheduler.model.states import State

# The node's clock and the scheduler's may differ by this much.
CLOCK_ERROR = timedelta(seconds=2)
ENDED_BY_WARNING = (138, 158)  # A shell gives these for SIGUSR1, on Linux and on a Mac.


@dataclass(frozen=True)
class LegRow:
    task: int | None
    number: int
    node: str
    started_at: datetime
    ended_at: datetime | None
    state: State
    outcome: str

    # These let a page show the leg's time as it does a run's.
    suspended_at, suspended_seconds = None, 0

    @property
    def is_running(self) -> bool:
        return self.state is State.RUNNING


def rows(run: Run) -> list[LegRow]:
    """Return the legs in order. A start that a requeue of another kind cut short is listed too."""
    if not run.options.continue_times:
        return []
    recorded = list(run.legs.all())
    if run.task_counts:
        by_task = groupby(recorded, lambda each: each.task)
        return [row for task, legs in by_task for row in _numbered(list(legs), task)]
    # The scheduler knows more of the last leg than the record does.
    last = recorded.pop() if recorded and recorded[-1].ending != Ending.CONTINUED else None
    found = _numbered(recorded, None)
    earlier_end = recorded[-1].ended_at if recorded else None
    is_recorded = run.started_at and earlier_end and run.started_at < earlier_end - CLOCK_ERROR
    if run.started_at and not is_recorded:
        number = 1 + sum(each.ending == Ending.CONTINUED for each in recorded)
        outcome = run.state_label
        if last and last.ending in (Ending.NO_LEG_LEFT, Ending.NOT_REQUEUED) and run.is_final:
            outcome = _outcome(last)[1]
        state = State(run.state)
        found.append(LegRow(None, number, run.nodes, run.started_at, run.ended_at, state, outcome))
    return found


def _numbered(legs: list[Leg], task: int | None) -> list[LegRow]:
    found, number = [], 1
    for each in legs:
        found.append(
            LegRow(task, number, each.node, each.started_at, each.ended_at, *_outcome(each))
        )
        number += each.ending == Ending.CONTINUED
    return found


def _outcome(leg: Leg) -> tuple[State, str]:
    match leg.ending:
        case Ending.CONTINUED if leg.exit_code in (None, 0, *ENDED_BY_WARNING):
            return State.COMPLETED, "Continued"
        case Ending.CONTINUED:
            return State.ENDED, f"Continued after exit code {leg.exit_code}"
        case Ending.EXITED if leg.exit_code == 0:
            return State.COMPLETED, "Completed"
        case Ending.EXITED:
            return State.FAILED, f"Failed: exit code {leg.exit_code}"
        case Ending.NO_LEG_LEFT:
            return State.FAILED, "Out of time, with no leg left"
        case Ending.NOT_REQUEUED:
            return State.FAILED, "Out of time, and could not be requeued"
    return State.ENDED, "Interrupted"
