"""Asks condor_submit to read a job. It does not ask the pool, or match any machine."""

import re

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.htcondor.replies import error_message
from scheduler.adapters.htcondor.script import read_script
from scheduler.adapters.htcondor.submit_file.syntax import is_submit_file, statements
from scheduler.adapters.shared.capabilities import dry_runs
from scheduler.adapters.shared.replies import did_not_finish
from scheduler.model.dags import is_dag_file
from scheduler.model.errors import Refused, Unreachable, Unsupported
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission

_RUNS_A_COMMAND = re.compile(r"include\b(?:[^:]*\bcommand\b|.*\|$)|queue\b.*\|$", re.IGNORECASE)
_ARGUMENT_RUNS_A_COMMAND = re.compile(r"(?<!\|)\|\s*$|^\s*include\b", re.IGNORECASE)
_SUMMARY = re.compile(r"^[0-9]+ job\(s\) dry-run", re.MULTILINE)
# The names of commands and files, and what stands between quotes or brackets.
_NAMED = re.compile(
    r"""\w+_\w+|\w+(?= = )|(?<=/)[\w.+-]+(?![\w/.+-])|(?<=['"(])[\w./+-]+(?=['")])"""
)


class HTCondorDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        if is_dag_file(submission.script):
            raise Unsupported("HTCondor has no dry run for a DAG.")
        text = submission.script_text
        is_described = is_submit_file(text)
        for each in statements(text) if is_described else ():
            if _RUNS_A_COMMAND.match(each.text):
                raise Unsupported(f"Even a dry run would run the command on line {each.line}.")
        if any(map(_ARGUMENT_RUNS_A_COMMAND.search, submission.options.arguments)):
            raise Unsupported("Even a dry run would run the command in the further arguments.")
        try:
            tested = dry_runs.from_standard_input(submission) if is_described else submission
            command = condor_submit.command(self.adapter, tested, is_dry=True)
        except Unsupported:
            raise
        except Refused as problem:
            return _refusal(str(problem), submission)
        reply = self.adapter.run(dry_runs.with_script_on_input(command, text))
        if did_not_finish(reply):
            raise Unreachable(error_message(reply))
        if reply.exit_code != 0:
            return _refusal(error_message(reply), submission)
        summary = [f"{each}." for each in _SUMMARY.findall(reply.text)]
        words = "\n".join([*summary, reply.error_text.strip()[-4000:]]).strip()
        return DryRunResult(is_accepted=True, words=words, judges_resources=False)


def _refusal(words: str, submission: Submission) -> DryRunResult:
    words = words.replace(dry_runs.STANDARD_INPUT, submission.script)
    reading = read_script(submission.script_text)
    place = dry_runs.place_of_word(_NAMED.findall(words), submission, reading)
    return DryRunResult(is_accepted=False, words=words, place=place)
