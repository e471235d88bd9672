"""Asks qsub to verify a job without submitting it. Each verification uses up a job number."""

import re
from dataclasses import replace

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.gridengine import replies, script
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.capabilities import why_waiting
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.shared.capabilities import dry_runs
from scheduler.adapters.shared.replies import did_not_finish
from scheduler.model.errors import Refused, Unreachable, Unsupported
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission

# What stands between quotes, and the resource of which a queue offers too little.
_NAMED = re.compile(r"""(?<=["'])[\w.+/@-]+(?=["'])|(?<=offers only [a-z]{2}:)\w+""")
_UNDOING = ("-w", "-clear", "-@")  # each can take back an earlier -w


class GridEngineDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        """Ask whether the job could start now (`-w p`), or else in an empty cluster (`-w v`)."""
        client = Client(self.adapter)
        given = qsub.request_of(submission).given
        if "-verify" in given or given.get("-w") in ("p", "v"):
            switch = "-verify" if "-verify" in given else "-w"
            return _refusal("With -verify, -w v or -w p, no job is made.", submission, [switch])
        if undoing := [each for each in submission.options.arguments if each in _UNDOING]:
            raise Unsupported(f"With {undoing[0]} among the arguments, qsub might submit the job.")
        try:
            now = _verified(client, submission, "p")
        except Refused as problem:
            return _refusal(str(problem), submission)
        if why_waiting.NO_QUEUE not in now.words:
            return now if now.is_accepted else _refusal(now.words, submission)
        when_empty = _verified(client, submission, "v")
        if why_waiting.can_never_start(when_empty.words):
            return replace(_refusal(when_empty.words, submission), finds_no_nodes=True)
        return DryRunResult(is_accepted=True, words=f"It would have to wait.\n{now.words}")


def _refusal(words: str, submission: Submission, named: list[str] | None = None) -> DryRunResult:
    reading = script.read_script(submission.script_text)
    place = dry_runs.place_of_word(named or _NAMED.findall(words), submission, reading)
    return DryRunResult(is_accepted=False, words=words, place=place)


def _verified(client: Client, submission: Submission, level: str) -> DryRunResult:
    # -w comes first, as qsub takes all after a word without a hyphen for a script's arguments.
    options = replace(submission.options, arguments=("-w", level, *submission.options.arguments))
    verified = dry_runs.from_standard_input(replace(submission, options=options))
    command = qsub.command(client.locate, verified)
    reply = client.run(dry_runs.with_script_on_input(command, submission.script_text))
    words = reply.all_text
    if not words or did_not_finish(reply):
        raise Unreachable(reply.complaint)
    if replies.ERRORS.means_no_answer(words):
        raise Unreachable(words)
    words = words.replace("Unable to run job: ", "").removesuffix("Exiting.").strip()
    return DryRunResult(is_accepted=reply.exit_code == 0, words=words[-4000:])
