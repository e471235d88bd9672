"""Works out the names of a submission's output and error files."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from scheduler.adapters.htcondor.submission import request_for
from scheduler.adapters.htcondor.submit_file.syntax import (
    Statement,
    at_each_queue,
    expand,
    queue_count,
    queue_variables,
    statements,
)
from scheduler.model.dags import is_dag_file
from scheduler.model.requests import LogPattern, Stream, Submission, distinct_logs

COMMANDS = {Stream.OUTPUT: ("output", "stdout"), Stream.ERRORS: ("error", "stderr")}
DIRECTORY_COMMANDS = ("initialdir", "initial_dir", "iwd")
COUNTERS = ("process", "procid", "step", "row", "itemindex", "node")
PREDEFINED = re.compile(r"submit_\w+|year|month|day|arch|opsys\w*|(?:full_)?hostname|username")
# These characters stand for wildcards until the rest of a name has been escaped.
ANY_TEXT, ANY_NUMBER = "\0", "\1"

_APPEND = re.compile(r"--?a(?:p(?:p(?:e(?:nd?)?)?)?)?")


def log_patterns(submission: Submission, cluster: str) -> tuple[LogPattern, ...]:
    if is_dag_file(submission.script):
        return of_dag(posixpath.join(submission.directory, submission.script))
    request = request_for(submission)
    given, appended = _from_arguments(submission.options.arguments)
    found = [*_commands(request.given), *given, *request.written]
    if request.count is not None:
        found = [each for each in found if not each.is_queue] + statements(f"queue {request.count}")
    queues = list(at_each_queue(found, [*_commands(request.appended), *appended]))
    return patterns_of(queues, submission.directory, cluster)


def of_dag(path: str) -> tuple[LogPattern, ...]:
    """Return DAGMan's own log, to which every run of the DAG adds."""
    return (LogPattern(Stream.OUTPUT, glob.escape(f"{posixpath.normpath(path)}.dagman.out")),)


def patterns_of(
    queues: Sequence[tuple[Statement, dict[str, str]]], directory: str, cluster: str
) -> tuple[LogPattern, ...]:
    """Return the logs of these `queue` statements, each given with the values in force there."""
    logs = []
    for queue, values in queues:
        is_alone = len(queues) == 1 and queue_count(queue, values) == 1
        process = "0" if is_alone else ANY_NUMBER
        live = {
            **dict.fromkeys(COUNTERS, process),
            **dict.fromkeys(("cluster", "clusterid"), cluster),
            "jobid": f"{cluster}.{process}",
            **dict.fromkeys(queue_variables(queue), ANY_TEXT),
        }
        for stream, path in _paths(directory, values | live):
            escaped = glob.escape(path).replace(ANY_TEXT, "*").replace(ANY_NUMBER, "[0-9]*")
            logs.append((stream, escaped))
    return distinct_logs(logs)


def _paths(directory: str, values: Mapping[str, str]) -> Iterator[tuple[Stream, str]]:
    def value_of(names: Sequence[str]) -> str:
        text = next(filter(None, map(values.get, names)), "")
        return expand(
            text, values, lambda name: ANY_TEXT if PREDEFINED.fullmatch(name) else None, ANY_TEXT
        )

    def within(base: str, path: str) -> str:
        # What begins like $ENV(HOME)/ is likely to be absolute.
        return posixpath.join("/" if path.startswith(f"{ANY_TEXT}/") else base, path)

    directory = within(directory, value_of(DIRECTORY_COMMANDS))
    for stream, names in COMMANDS.items():
        if (name := value_of(names)) not in ("", "/dev/null"):
            yield stream, posixpath.normpath(within(directory, name))


def _commands(values: Mapping[str, str]) -> list[Statement]:
    return statements("\n".join(f"{name} = {value}" for name, value in values.items()))


def _from_arguments(arguments: Sequence[str]) -> tuple[list[Statement], list[Statement]]:
    """Return the commands that come before the file's own, and those that are appended."""
    given: list[Statement] = []
    appended: list[Statement] = []
    for previous, argument in zip(("", *arguments), arguments, strict=False):
        commands = [each for each in statements(argument) if each.name and not each.is_queue]
        (appended if _APPEND.fullmatch(previous) else given).extend(commands)
    return given, appended
