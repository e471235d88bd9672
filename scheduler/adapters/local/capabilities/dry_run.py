"""Asks whether the built-in queue would accept a job."""

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.adapters.shared.capabilities import dry_runs
from scheduler.model.errors import Refused
from scheduler.model.reports import DryRunResult, Objection, Place
from scheduler.model.requests import Submission
from scheduler.runner import program
from scheduler.sbatch import places


class LocalDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        client = Client(self.adapter)
        try:
            command = client.submit_command("try", dry_runs.from_standard_input(submission))
            reply = self.adapter.run(dry_runs.with_script_on_input(command, submission.script_text))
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
