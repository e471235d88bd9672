"""Works out the names of a job's output and error files."""

import glob
import posixpath
from collections.abc import Mapping

from scheduler.model.arrays import parse_array
from scheduler.model.requests import LogPattern, Stream, Submission, distinct_logs
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.placeholders import substitute, value_for
from scheduler.sbatch.script import readable_settings

DEFAULT_OUTPUT = "slurm-%j.out"
DEFAULT_ARRAY_OUTPUT = "slurm-%A_%a.out"


def log_patterns(
    submission: Submission, submission_id: str, user: str, name: str, task: str = ""
) -> tuple[LogPattern, ...]:
    """Return the logs' patterns. `task` replaces the wildcard for a task's number."""
    script = submission.script_text
    found = readable_settings(script, arguments_for(submission.options, script))
    array = found.get("array", "")
    values = {"A": submission_id, "u": user, "x": name} | ({} if array else {"j": submission_id})
    directory = posixpath.join(submission.directory, found.get("chdir", ""))
    output, error = found.get("output", ""), found.get("error", "")
    return patterns_for(directory, output, error, array, values, task)


def patterns_for(
    directory: str, output: str, error: str, array: str, values: Mapping[str, str], task: str = ""
) -> tuple[LogPattern, ...]:
    """Return the logs' patterns, given --output, --error and --array, which may each be empty."""

    def wildcard(letter: str, width: int) -> str | None:
        if letter in ("N", "b"):  # %b, a task's last digit, is left as it is by older releases
            return "*"
        if array and letter == "a":
            return task or _task_wildcard(array, width)
        if "j" not in values and letter in ("j", "J"):  # a task gets its own job id when it starts
            return "[0-9]*"
        value = value_for(values, letter, width)
        return None if value is None else glob.escape(value)

    names = {
        Stream.OUTPUT: output or (DEFAULT_ARRAY_OUTPUT if array else DEFAULT_OUTPUT),
        Stream.ERRORS: error or "none",
    }
    logs = []
    for stream, pattern in names.items():
        path = posixpath.join(glob.escape(directory), substitute(pattern, wildcard, glob.escape))
        if pattern.lower() != "none" and not path.startswith("/dev/null"):
            logs.append((stream, posixpath.normpath(path)))
    return distinct_logs(logs)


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
