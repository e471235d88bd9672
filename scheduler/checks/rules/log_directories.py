"""The directories that must exist for a job's output and errors to be written."""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.checks.analysis.required_files import Need, Use
from scheduler.checks.findings import Finding, Fix, Kind, rewrite
from scheduler.model.requests import ScriptReading, Stream, Submission

_SETTERS = {
    Stream.OUTPUT: re.compile(r"-o|--o(?![pv])|output\b|stdout\b", re.IGNORECASE),
    Stream.ERRORS: re.compile(r"-e|--er|error\b|stderr\b", re.IGNORECASE),
}
_WORKING_DIRECTORY = re.compile(r"--chdir|-D|-wd|-[dw] |-cwd +\S|initial_?dir", re.IGNORECASE)
_WILDCARD = re.compile(r"(?<!\[)[*?]|\[0-9\]|\[[0-9]-")
_ESCAPED = re.compile(r"\[([*?[])\]")
_HOME = re.compile(r"(?:(?<=[\s=\"'])|(?<=-[oeD]))(?:~|\$HOME|\$\{HOME\})(?=/|[\s\"']|$)")
_FOR_A_SHELL = re.compile(r"^~[\w.-]*$|\$\{?\w+\}?")


def needs_of_logs(
    submission: Submission, reading: ScriptReading, adapter: Adapter, user: str
) -> list[Need]:
    # Where output is copied back at the job's end, the script has time to make the directory.
    if adapter.has(SpooledOutput) and "mkdir" in submission.script_text:
        return []
    logs = adapter.log_patterns(submission, adapter.example_id, user)
    patterns = {each.pattern for each in logs}
    needs: list[Need] = []
    for log in logs:
        directory = posixpath.dirname(log.pattern)
        # Some schedulers take a name for a directory only if there is one.
        if directory in patterns or directory in (glob.escape(submission.directory), "/dev"):
            continue
        line = _line_of(log.stream, submission, reading)
        directory = re.sub(rf"^/\*/{re.escape(glob.escape(user))}(?=/|$)", "~", directory)
        needs += _needs_of_directory(directory, line, submission.directory, adapter.example_id)
    return needs


def judge_missing(need: Need, lines: Sequence[str], home: str) -> Finding:
    """Return the finding for a log's directory that does not exist."""
    line, option = need.line or None, None if need.line else "arguments"
    outcome = "the job may fail or lose its output"
    if need.use is Use.DIRECTORY_PER_JOB:
        message = (
            "The output goes to a directory named after the job's id, which nothing makes, "
            f"so {outcome}. Put the id in the file's name instead."
        )
        return Finding(message, line, option, kind=Kind.LOG_DIRECTORY)
    matches = (_FOR_A_SHELL.search(part) for part in need.written.split("/"))
    if not (word := next(filter(None, matches), None)):
        fix = Fix("Make the directory", make_directory=need.written)
        message = f"The directory {need.written} does not exist, so {outcome}."
        return Finding(message, line, option, fix, Kind.LOG_DIRECTORY)
    message = f"The scheduler does not expand {word[0]} as a shell does, so {outcome}."
    if line and re.fullmatch(r"[\w/.@+-]+", home):
        mended = _HOME.sub(home.rstrip("/"), lines[line - 1])
        if mended != lines[line - 1]:
            return Finding(
                message, line, fix=rewrite("Write the path in full", lines, line, mended)
            )
    return Finding(f"{message} Write the path in full.", line, option)


def _needs_of_directory(pattern: str, line: int, start: str, job_id: str) -> Iterator[Need]:
    def need(use: Use, parts: Sequence[str]) -> Need:
        path = _ESCAPED.sub(r"\1", "/".join(parts))
        return Need(line, use, path.removeprefix(f"{start}/"), path)

    parts, number = pattern.split("/"), job_id.rpartition(".")[2]
    fixed = list(takewhile(lambda each: not (_WILDCARD.search(each) or number in each), parts))
    if number in pattern:
        yield need(Use.DIRECTORY_PER_JOB, parts)
    elif any(fixed):  # those of an array's tasks may have been made beforehand
        yield need(Use.LOG_DIRECTORY, fixed)


def _line_of(stream: Stream, submission: Submission, reading: ScriptReading) -> int:
    """Return the directive that chooses the stream's directory, or 0 if an argument does."""
    for setter in (_SETTERS[stream], _WORKING_DIRECTORY):
        if any(setter.match(each) for each in submission.options.arguments):
            return 0
        for each in reversed(reading.directives):
            if setter.match(each.text) and ("/" in each.text or setter is _WORKING_DIRECTORY):
                return each.line
    return 0
