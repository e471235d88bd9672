"""Combines the scheduler's verdict with the findings of Jobdeck's own rules."""

from collections.abc import Sequence
from dataclasses import replace

from scheduler.checks.findings import Finding, Kind
from scheduler.model.reports import DryRunResult, Place

MOST_QUOTED = 500


def with_verdict(own: Sequence[Finding], trial: DryRunResult, scheduler: str) -> list[Finding]:
    if trial.is_accepted:
        overruled = {Kind.REFUSAL}
        if trial.judges_resources:
            overruled |= {Kind.LIMIT, Kind.NODES}
        if trial.makes_log_directories:
            overruled.add(Kind.LOG_DIRECTORY)
        objections = [
            Finding(each.message, each.place.line, each.place.option) for each in trial.objections
        ]
        return [each for each in own if each.kind not in overruled] + objections

    words = " ".join(trial.words.split())
    words = words if len(words) <= MOST_QUOTED else f"{words[:MOST_QUOTED]}…"
    if trial.finds_no_nodes:
        message = f"{scheduler} finds no nodes for this job: “{words}”"
    else:
        message = f"The job would be refused: “{words}”"
    if cause := _cause(own, trial):
        explained = replace(cause, message=f"{cause.message} {message}")
        return [explained if each is cause else each for each in own]
    place = trial.place
    return [*own, Finding(f"{message} {trial.caveat}".strip(), place.line, place.option)]


def _cause(own: Sequence[Finding], trial: DryRunResult) -> Finding | None:
    """Return the finding that explains the refusal, and so has its line and perhaps its fix."""
    place = trial.place
    causes = [
        each
        for each in own
        if (each.line == place.line if place.line else each.option == place.option)
        and place != Place()
    ]
    if trial.finds_no_nodes:  # for which the scheduler's place is only a guess
        causes = [each for each in causes if each.kind in (Kind.LIMIT, Kind.NODES)]
        causes += [each for each in own if each.kind is Kind.NODES]
    elif place == Place():
        causes = [each for each in own if each.kind is Kind.REFUSAL]
    return next(iter(causes), None)
