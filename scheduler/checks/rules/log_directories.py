"""Checks that the directories for a job's output and error files exist."""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.checks.analysis.required_files import FileUse, RequiredFile
from scheduler.checks.findings import Finding, Fix, Kind, line_fix
from scheduler.model.requests import ScriptReading, Stream, Submission

_STREAM_OPTIONS = {
    Stream.OUTPUT: re.compile(r"-o|--o(?![pv])|output\b|stdout\b", re.IGNORECASE),
    Stream.ERRORS: re.compile(r"-e|--er|error\b|stderr\b", re.IGNORECASE),
}
_WORKING_DIRECTORY = re.compile(r"--chdir|-D|-wd|-[dw] |-cwd +\S|initial_?dir", re.IGNORECASE)
_WILDCARD = re.compile(r"(?<!\[)[*?]|\[0-9\]|\[[0-9]-")
_ESCAPED = re.compile(r"\[([*?[])\]")
_HOME = re.compile(r"(?:(?<=[\s=\"'])|(?<=-[oeD]))(?:~|\$HOME|\$\{HOME\})(?=/|[\s\"']|$)")
_SHELL_EXPANSION = re.compile(r"^~[\w.-]*$|\$\{?\w+\}?")


def required_by_logs(
    submission: Submission, reading: ScriptReading, adapter: Adapter, user: str
) -> list[RequiredFile]:
    """Return the directories that must exist before the job can write its logs."""
    # Where output is copied back at the job's end, the script has time to make the directory.
    if adapter.has(SpooledOutput) and "mkdir" in submission.script_text:
        return []
    logs = adapter.log_patterns(submission, adapter.example_id, user)
    patterns = {each.pattern for each in logs}
    required_files: list[RequiredFile] = []
    for log in logs:
        directory = posixpath.dirname(log.pattern)
        # Some schedulers treat an output path as a directory only if that directory exists.
        if directory in patterns or directory in (glob.escape(submission.directory), "/dev"):
            continue
        line = _line_of(log.stream, submission, reading)
        directory = re.sub(rf"^/\*/{re.escape(glob.escape(user))}(?=/|$)", "~", directory)
        required_files += _required_for_pattern(
            directory, line, submission.directory, adapter.example_id
        )
    return required_files


def missing_directory_finding(required: RequiredFile, lines: Sequence[str], home: str) -> Finding:
    """Return the finding for a log's directory that does not exist."""
    line, option = required.line or None, None if required.line else "arguments"
    outcome = "the job may fail or lose its output"
    if required.use is FileUse.DIRECTORY_PER_JOB:
        message = (
            "The output goes to a directory named after the job's id, which nothing makes, "
            f"so {outcome}. Put the id in the file's name instead."
        )
        return Finding(message, line, option, kind=Kind.LOG_DIRECTORY)
    matches = (_SHELL_EXPANSION.search(part) for part in required.written.split("/"))
    if not (word := next(filter(None, matches), None)):
        fix = Fix("Make the directory", make_directory=required.written)
        message = f"The directory {required.written} does not exist, so {outcome}."
        return Finding(message, line, option, fix, Kind.LOG_DIRECTORY)
    message = f"The scheduler does not expand {word[0]} as a shell does, so {outcome}."
    if line and re.fullmatch(r"[\w/.@+-]+", home):
        mended = _HOME.sub(home.rstrip("/"), lines[line - 1])
        if mended != lines[line - 1]:
            return Finding(
                message, line, fix=line_fix("Write the path in full", lines, line, mended)
            )
    return Finding(f"{message} Write the path in full.", line, option)


def _required_for_pattern(
    pattern: str, line: int, start: str, job_id: str
) -> Iterator[RequiredFile]:
    """Yield the directory that must exist for a pattern, up to its first varying part."""

    def required(use: FileUse, parts: Sequence[str]) -> RequiredFile:
        path = _ESCAPED.sub(r"\1", "/".join(parts))
        return RequiredFile(line, use, path.removeprefix(f"{start}/"), path)

    parts, number = pattern.split("/"), job_id.rpartition(".")[2]
    fixed = list(takewhile(lambda each: not (_WILDCARD.search(each) or number in each), parts))
    if number in pattern:
        yield required(FileUse.DIRECTORY_PER_JOB, parts)
    elif any(fixed):  # The directories of an array's tasks may have been made beforehand.
        yield required(FileUse.LOG_DIRECTORY, fixed)


def _line_of(stream: Stream, submission: Submission, reading: ScriptReading) -> int:
    """Return the line of the directive that sets the stream's directory, or 0 if none does.

    It is also 0 if an extra argument in Job Options sets the directory.
    """
    for setter in (_STREAM_OPTIONS[stream], _WORKING_DIRECTORY):
        if any(setter.match(each) for each in submission.options.arguments):
            return 0
        for each in reversed(reading.directives):
            if setter.match(each.text) and ("/" in each.text or setter is _WORKING_DIRECTORY):
                return each.line
    return 0
