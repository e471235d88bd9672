"""Continues a job past its time limit, in legs, and reads the record that they leave.

The scheduler is given a wrapper in place of the script. The wrapper requeues the job, so every leg
has the same id, and dependencies, arrays and Stop work as for any other job.
"""

import posixpath
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from importlib import resources

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Requeueing
from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.model.requests import Submission
from scheduler.notation.quantities import format_duration
from scheduler.notation.scripts import header_length, lines_of

DEFAULT_WARNING_SECONDS = 120
MAX_RECORD_LINES = 100_000

_DIRECTIVE = re.compile(r"#(\$|[A-Z]+\s)")
_WRITE = 'cp -- "$2" "$1/script" && printf %s "$3" >"$1/legs.sh"'
_READ = f"""cd -- "$1" 2>/dev/null || exit 0
find . -maxdepth 1 -name 'legs.[0-9]*' -exec grep -H '' {{}} + | head -n {MAX_RECORD_LINES}"""
_LINE = re.compile(r"^\./legs\.([0-9]{1,9}):([0-9]{1,10})\t(\w+)\t([\w-]{0,100})$", re.MULTILINE)


class Ending(StrEnum):
    """How a leg ended. The values are the words in the record."""

    CONTINUED = "continue"
    EXITED = "exit"
    STOPPED = "stopped"
    NOT_REQUEUED = "refused"
    NO_LEG_LEFT = "last"


@dataclass(frozen=True)
class Leg:
    task: int  # It is 0 for a job that is no array.
    node: str
    started_at: datetime
    # These stay empty while the leg runs, and if it was killed.
    ended_at: datetime | None = None
    ending: Ending | None = None
    exit_code: int | None = None


def is_continued(adapter: Adapter | type[Adapter], submission: Submission) -> bool:
    return bool(submission.options.continue_times) and adapter.has(Requeueing)


def wrapped(adapter: Adapter, submission: Submission, marker: str) -> Submission:
    """Return what the scheduler is given, or raise `Refused` if the job cannot be continued.

    `marker` is relative to the submission's directory.
    """
    if not is_continued(adapter, submission):
        return submission
    requeueing, options = adapter.require(Requeueing), submission.options
    requeueing.check(submission)
    return replace(
        submission,
        script=f"{marker}/legs.sh",
        script_text=_wrapper(requeueing, submission, posixpath.join(submission.directory, marker)),
        options=replace(options, arguments=(*options.arguments, *requeueing.arguments)),
    )


def write_wrapper(adapter: Adapter, submission: Submission, marker: str) -> None:
    """Write the wrapper and a copy of the script, so that every leg runs what was submitted."""
    if is_continued(adapter, submission):
        text = wrapped(adapter, submission, marker).script_text
        argv = ("bash", "-c", _WRITE, "jobdeck", marker, submission.script, text)
        reply = adapter.run(Command(argv, directory=submission.directory))
        if reply.exit_code:
            raise Refused(f"The job's directory cannot be written to. {reply.complaint}")


def read_record(adapter: Adapter, marker_path: str) -> list[Leg]:
    """Return the legs that have started, in order for each task."""
    text = adapter.run(Command(("bash", "-c", _READ, "jobdeck", marker_path))).text
    by_task: dict[int, list[Leg]] = defaultdict(list)
    for task, seconds, word, detail in _LINE.findall(text):
        legs, at = by_task[int(task)], datetime.fromtimestamp(int(seconds), UTC)
        if word == "start":
            legs.append(Leg(int(task), detail, at))
        elif legs and word in list(Ending):
            code = int(detail) if re.fullmatch("[0-9]{1,3}", detail) else None
            legs[-1] = replace(legs[-1], ended_at=at, ending=Ending(word), exit_code=code)
    return [leg for task in sorted(by_task) for leg in by_task[task]]


def _wrapper(requeueing: Requeueing, submission: Submission, marker_path: str) -> str:
    limit, warning = _limit_and_warning(requeueing, submission)
    run_script = shlex.join([*requeueing.interpreter(submission), f"{marker_path}/script"])
    definitions = [
        "jobdeck_exported=$(export -p)",
        f"marker={shlex.quote(marker_path)}",
        f'task="{requeueing.adapter.dialect.task_id}"',
        "[[ $task =~ ^[0-9]+$ ]] || task=0",
        f"legs={(submission.options.continue_times or 0) + 1} limit={limit} warning={warning}",
        f'run_script() {{ {run_script} "$@"; }}',
        f"end_time() {{ {requeueing.end_time()}; }}",
        f"requeue() {{ {requeueing.requeue()}; }}",
    ]
    body = resources.files(__package__).joinpath("legs.sh").read_text(encoding="utf-8")
    directives = _directives(requeueing.adapter, submission.script_text)
    return "\n".join(["#!/bin/bash", *directives, *definitions, "", body])


def _limit_and_warning(requeueing: Requeueing, submission: Submission) -> tuple[int, int]:
    if not (limit := requeueing.time_limit_seconds(submission)):
        raise Refused("A job that continues when time runs out needs a time limit. Give it one.")
    warning = submission.options.warning_seconds or min(DEFAULT_WARNING_SECONDS, limit // 2)
    if warning >= limit:
        raise Refused(
            f"The warning would come {format_duration(warning)} before a time limit of "
            f"{format_duration(limit)}, so the job could do no work. Shorten Time to save."
        )
    return limit, warning


def _directives(adapter: Adapter, text: str) -> list[str]:
    """Return the script's directives, with those of other dialects that the scheduler reads."""
    lines = lines_of(text)
    numbers = {each.line - 1 for each in adapter.read_script(text).directives}
    numbers |= {at for at in range(header_length(lines)) if _DIRECTIVE.match(lines[at])}
    return [lines[at] for at in sorted(numbers)]
