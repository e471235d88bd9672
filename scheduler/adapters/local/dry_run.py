"""What the built-in queue says of a submission that it only tries."""

from collections.abc import Callable

from scheduler.adapters.local import replies
from scheduler.adapters.shared.capabilities import dry_runs
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused
from scheduler.model.reports import DryRunResult, Objection, Place
from scheduler.model.requests import Submission
from scheduler.runner import program
from scheduler.sbatch import places


def trial(
    run: Run, command_for: Callable[[Submission], Command], submission: Submission
) -> DryRunResult:
    try:
        command = command_for(dry_runs.from_standard_input(submission))
        reply = run(dry_runs.fed(command, submission.script_text))
    except Refused as problem:
        return _refusal(str(problem), submission)
    if reply.exit_code == program.REFUSED:
        return _refusal(reply.complaint, submission)
    answer = replies.answer(reply, "trial")
    place = places.place_of(places.settings_by_part(submission)[0], "dependency") or Place()
    return DryRunResult(
        is_accepted=True,
        words=answer["words"],
        estimated_start=replies.moment(answer["estimated_start"]),
        objections=(Objection(answer["words"], place),) if answer["never_starts"] else (),
    )


def _refusal(words: str, submission: Submission) -> DryRunResult:
    words = words.replace(dry_runs.STANDARD_INPUT, submission.script)
    place = dry_runs.numbered_line(words) or places.place_of_refusal(words, submission)
    return DryRunResult(is_accepted=False, words=words, place=place)
