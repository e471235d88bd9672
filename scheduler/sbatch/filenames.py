"""Works out the names of a job's output and error files."""

import glob
import posixpath
import re
from collections.abc import Callable, Mapping

from scheduler.model.arrays import parse_array
from scheduler.model.requests import LogPattern, Stream, Submission, distinct_logs
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.script import readable_settings

DEFAULT_OUTPUT = "slurm-%j.out"
DEFAULT_ARRAY_OUTPUT = "slurm-%A_%a.out"
NO_TASK = "4294967294"  # what %a gives outside an array
MAX_WIDTH = 10
NUMERIC_LETTERS = frozenset("AaJjnst")
BATCH_STEP = {"n": "0", "t": "0", "s": "batch"}

_PLACEHOLDER = re.compile(r"%([0-9]{0,9})(.?)", re.DOTALL)


def expand(pattern: str, values: Mapping[str, str]) -> str:
    """Fill in an --output or --error pattern from `values`, which are keyed by letter."""
    return _substitute(pattern, lambda letter, width: _value(values, letter, width), str)


def log_patterns(
    submission: Submission, submission_id: str, user: str, name: str
) -> tuple[LogPattern, ...]:
    script = submission.script_text
    found = readable_settings(script, arguments_for(submission.options, script))
    array = found.get("array", "")
    values = {"A": submission_id, "u": user, "x": name} | ({} if array else {"j": submission_id})
    directory = posixpath.join(submission.directory, found.get("chdir", ""))
    return patterns_for(directory, found.get("output", ""), found.get("error", ""), array, values)


def patterns_for(
    directory: str, output: str, error: str, array: str, values: Mapping[str, str]
) -> tuple[LogPattern, ...]:
    """Return the logs' patterns, given --output, --error and --array, which may each be empty."""

    def wildcard(letter: str, width: int) -> str | None:
        if letter in ("N", "b"):  # %b, a task's last digit, is left as it is by older releases
            return "*"
        if array and letter == "a":
            return _task_wildcard(array, width)
        if "j" not in values and letter in ("j", "J"):  # a task gets its own job id when it starts
            return "[0-9]*"
        value = _value(values, letter, width)
        return None if value is None else glob.escape(value)

    names = {
        Stream.OUTPUT: output or (DEFAULT_ARRAY_OUTPUT if array else DEFAULT_OUTPUT),
        Stream.ERRORS: error or "none",
    }
    logs = []
    for stream, pattern in names.items():
        path = posixpath.join(glob.escape(directory), _substitute(pattern, wildcard, glob.escape))
        if pattern.lower() != "none" and not path.startswith("/dev/null"):
            logs.append((stream, posixpath.normpath(path)))
    return distinct_logs(logs)


def _value(values: Mapping[str, str], letter: str, width: int) -> str | None:
    job_id = values.get("j")
    implied = {**BATCH_STEP, "a": NO_TASK, "A": job_id, "J": job_id}
    value = values.get(letter, implied.get(letter))
    if value and letter in NUMERIC_LETTERS and value.isdigit():
        return value.zfill(width)
    return value


def _substitute(
    pattern: str, value_of: Callable[[str, int], str | None], literal: Callable[[str], str]
) -> str:
    if "\\" in pattern:  # a backslash anywhere turns every placeholder off
        return literal(re.sub(r"\\(.?)", r"\1", pattern))
    parts = []
    end = 0
    for match in _PLACEHOLDER.finditer(pattern):
        digits, letter = match.groups()
        value = value_of(letter, min(int(digits or 0), MAX_WIDTH))
        if value is None:
            # Slurm keeps an unknown %z, but drops the first % of %3z as it does that of %%.
            value = literal(match[0][1:] if digits or letter == "%" else match[0])
        parts += [literal(pattern[end : match.start()]), value]
        end = match.end()
    return "".join(parts) + literal(pattern[end:])


def _task_wildcard(array: str, width: int) -> str:
    try:
        ranges = parse_array(array).ranges
    except ValueError:
        return "[0-9]*"
    lowest = str(min(each[0] for each in ranges)).zfill(width)
    highest = str(max(each[-1] for each in ranges)).zfill(width)
    if lowest == highest:
        return lowest
    if len(highest) == 1:
        return f"[{lowest}-{highest}]"
    return "[0-9]" * len(lowest) + ("*" if len(highest) > len(lowest) else "")
