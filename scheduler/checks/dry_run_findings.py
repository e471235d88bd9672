"""Combines the result of a scheduler's dry run with the findings of Jobdeck's own checks."""

from collections.abc import Sequence
from dataclasses import replace

from scheduler.checks.findings import Finding, Kind
from scheduler.model.reports import DryRunResult, Place

MAX_QUOTED_CHARACTERS = 500


def merge_dry_run(
    findings: Sequence[Finding], dry_run: DryRunResult, scheduler: str
) -> list[Finding]:
    """Return the findings without those that the dry run disproves, and with what it adds."""
    if dry_run.is_accepted:
        overruled = {Kind.REFUSAL}
        if dry_run.judges_resources:
            overruled |= {Kind.LIMIT, Kind.NODES}
        if dry_run.makes_log_directories:
            overruled.add(Kind.LOG_DIRECTORY)
        objections = [
            Finding(each.message, each.place.line, each.place.option) for each in dry_run.objections
        ]
        return [each for each in findings if each.kind not in overruled] + objections

    words = " ".join(dry_run.words.split())
    words = words if len(words) <= MAX_QUOTED_CHARACTERS else f"{words[:MAX_QUOTED_CHARACTERS]}…"
    if dry_run.finds_no_nodes:
        message = f"{scheduler} finds no nodes for this job: “{words}”"
    else:
        message = f"The job would be refused: “{words}”"
    if cause := _finding_behind_refusal(findings, dry_run):
        explained = replace(cause, message=f"{cause.message} {message}")
        return [explained if each is cause else each for each in findings]
    place = dry_run.place
    return [*findings, Finding(f"{message} {dry_run.caveat}".strip(), place.line, place.option)]


def _finding_behind_refusal(findings: Sequence[Finding], dry_run: DryRunResult) -> Finding | None:
    """Return the finding that explains the refusal, and so has its line and perhaps its fix."""
    place = dry_run.place
    causes = [
        each
        for each in findings
        if (each.line == place.line if place.line else each.option == place.option)
        and place != Place()
    ]
    if dry_run.finds_no_nodes:  # In this case the place that the adapter reports is only a guess.
        causes = [each for each in causes if each.kind in (Kind.LIMIT, Kind.NODES)]
        causes += [each for each in findings if each.kind is Kind.NODES]
    elif place == Place():
        causes = [each for each in findings if each.kind is Kind.REFUSAL]
    return next(iter(causes), None)
