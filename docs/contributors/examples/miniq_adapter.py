"""miniq's adapter: the declarations, and the core that lists, submits and controls jobs."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Detection, Dialect, Evidence, Options
from scheduler.adapters.shared.names import plain_name
from scheduler.adapters.shared.replies import ErrorPatterns, listing_of
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Order, Refusals
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import (
    Directive,
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Stream,
    Submission,
)
from scheduler.model.states import Cause, State
from scheduler.notation.scripts import bash_script, lines_of

# miniq's flag for each field of JobOptions that it has. Each takes a whole number.
FLAGS = {"time_limit_seconds": "--seconds", "cores": "--cores", "memory_bytes": "--bytes"}
STATES = {"run": State.RUNNING, "done": State.COMPLETED, "cancelled": State.CANCELLED}
HEADING = "ID|STATE|EXIT|ENDED|USER|NODE|STARTED|NAME\n"
DIRECTIVE = re.compile(r"#MQ (--[a-z]+)=([0-9]{1,18})")
# After these words the job may have been accepted anyway, so they are not a refusal.
ERRORS = ErrorPatterns(lost_in_transit=re.compile("cannot reach the queue"))


class MiniqAdapter(Adapter):
    title = "miniq"
    evidence = Evidence.LIVE
    dialect = Dialect(name="#MQ", variable_prefixes=("MINIQ_JOB_",), job_id="$MINIQ_JOB_ID")
    options = Options(usual=tuple(FLAGS), hints={"arguments": "As for miniq submit"})
    detection = Detection(programs=("miniq",), locating_variables=("MINIQ_HOME",))

    def list_jobs(self) -> Listing:
        reply = self.run(self.command("miniq", "list"))
        # A login's profile may print before the heading. Without the heading there is no answer.
        _, heading, rows = ERRORS.checked_text(reply).partition(HEADING)
        if not heading:
            raise Unreachable(reply.complaint)
        return listing_of(rows.splitlines(), read_job)

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        listing = self.list_jobs()  # miniq never forgets a job
        return replace(listing, jobs=tuple(job for job in listing.jobs if job.id in submission_ids))

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        option_for = {flag: option for option, flag in FLAGS.items()}
        directives = []
        asked: dict[str, Any] = {}
        for number, line in enumerate(lines_of(text), start=1):
            if (match := DIRECTIVE.fullmatch(line)) and (option := option_for.get(match[1])):
                directives.append(Directive(number, line.removeprefix("#MQ "), option, match[2]))
                asked[option] = int(match[2])
        return ScriptReading(tuple(directives), asked=JobOptions(**asked))

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        directives = [f"#MQ {flag}" for flag in flags_for(options)]
        return Starter({"job.sh": bash_script(directives, body)}, "job.sh")

    def job_name(self, name: str) -> str:
        return plain_name(name, longest=60)

    def submit_command(self, submission: Submission) -> Command:
        return self.command(
            "miniq",
            "submit",
            f"--name={self.job_name(submission.name)}",
            *flags_for(submission.options),
            *submission.options.arguments,
            f"./{submission.script}",
            directory=submission.directory,
        )

    def read_submit_reply(self, reply: Reply) -> str:
        return ERRORS.submitted_id(reply, re.findall(r"Submitted job ([0-9]+)", reply.text))

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        path = f"{submission.directory}/miniq-{submission_id}.out"
        return (LogPattern(Stream.OUTPUT, glob.escape(path)),)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        # The portal sends only the declared controls, and the default is Stop alone.
        ERRORS.checked_text(self.run(self.command("miniq", "cancel", *filter(str.isdecimal, ids))))
        return {}


def flags_for(options: JobOptions) -> list[str]:
    values = {flag: getattr(options, option) for option, flag in FLAGS.items()}
    return [f"{flag}={value}" for flag, value in values.items() if value]


def read_job(row: str) -> JobRecord:
    """Return the job in one row of `miniq list`, or raise `ValueError` if it cannot be read."""
    job_id, word, exit_code, ended, user, node, started, name = row.split("|", maxsplit=7)
    if word not in STATES:
        raise ValueError(f"unknown state: {word}")
    has_failed = exit_code not in ("", "0")
    started_at = datetime.fromtimestamp(int(started), UTC)
    return JobRecord(
        id=job_id,
        submission_id=job_id,
        name=name,
        user=user,
        state=State.FAILED if has_failed else STATES[word],
        native_state=word,
        cause=Cause.EXIT_CODE if has_failed else None,
        exit_code=int(exit_code) if exit_code else None,
        nodes=node,
        submitted_at=started_at,
        started_at=started_at,
        ended_at=datetime.fromtimestamp(int(ended), UTC) if ended else None,
    )
