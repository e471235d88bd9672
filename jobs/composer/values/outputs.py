"""What each task of a sweep has written.

Schedulers and scripts name output files in many ways, so a task's file is known by the line
with which it begins.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from glob import has_magic

from jobs.clusters import connections
from jobs.clusters.connections import Connection
from jobs.composer import directories
from jobs.composer.models import Job, Run
from jobs.composer.values.block import ANNOUNCEMENT
from jobs.composer.values.sweeps import Task
from jobs.pages import names
from scheduler.adapters.replies import in_batches
from scheduler.commands import Command
from scheduler.errors import Refused
from scheduler.requests import LogPattern, Stream
from scheduler.states import State
from scheduler.workspace.logs import as_seen, find_logs

LONGEST_LINE = 300
_ENDS = r"""for file; do printf '\0'; tail -c 2000 -- "$file" | tr -d '\0'; done; printf '\0'"""


@dataclass(frozen=True)
class Output:
    path: str = ""  # as by names.portable, as is the next
    errors_path: str = ""
    last_line: str = ""  # of a task that failed, that of its errors if it has any
    results: str = ""  # its folder within the job's directory, once it exists


def of_tasks(job: Job, tasks: Sequence[Task]) -> dict[int, Output]:
    runs = {task.run.pk: task.run for task in tasks if task.run}
    folders = _result_folders(job) if runs else set()
    outputs = {task.number: Output() for task in tasks}
    for run in runs.values():
        connection = connections.connect(run.cluster, job.owner)
        # Until a task starts, a file with its number can only be an earlier run's.
        own = [task for task in tasks if task.run == run and not task.has_only_waited]
        logs = _logs_by_task(connection, run)
        paths = {task.number: logs.get(task.number, ("", "")) for task in own}
        telling = {
            task.number: paths[task.number][: 2 if task.state is State.FAILED else 1]
            for task in own
        }
        lines = _last_lines(connection, run, {path for each in telling.values() for path in each})
        for number, (path, errors_path) in paths.items():
            said = [lines[each] for each in telling[number] if lines.get(each)]
            outputs[number] = Output(
                path=names.portable(path),
                errors_path=names.portable(errors_path),
                last_line=said[-1] if said else "",
                results=f"results/{number}" if str(number) in folders else "",
            )
    return outputs


def is_shared(run: Run) -> bool:
    """Whether several tasks write to one file, whose last line could then be anyone's."""
    return bool(run.log_patterns) and not _own_files(run)


def _own_files(run: Run) -> list[LogPattern]:
    is_alone = sum(run.task_counts.values()) <= 1
    return [each for each in run.log_patterns if is_alone or has_magic(each.pattern)]


def _result_folders(job: Job) -> set[str]:
    with suppress(Refused):
        return {each.name for each in directories.folder_of(job).list("results")}
    return set()


def _logs_by_task(connection: Connection, run: Run) -> dict[int, tuple[str, str]]:
    """Output and errors, which belong together if their names have the same numbers."""
    logs = find_logs(connection.files, _own_files(run))
    errors = {_numbers_in(log.path): log.path for log in logs if log.stream is Stream.ERRORS}
    paths = [log.path for log in logs if log.stream is Stream.OUTPUT]
    found = {}
    for some in in_batches(paths):
        search = ("grep", "-a", "-m1", "-HZo", "-E", f"^{ANNOUNCEMENT}", "--")
        said = _run_on(connection, run, search, some).decode(errors="surrogateescape")
        for name, number in re.findall(f"(?m)^(.*)\0{ANNOUNCEMENT}", said):
            path = posixpath.normpath(posixpath.join(run.directory, name))
            found[int(number)] = (path, errors.get(_numbers_in(path), ""))
    return found


def _numbers_in(path: str) -> tuple[str, ...]:
    return tuple(re.findall("[0-9]+", posixpath.basename(path)))


def _last_lines(connection: Connection, run: Run, paths: Iterable[str]) -> dict[str, str]:
    lines = {}
    for some in in_batches(sorted(filter(None, paths))):
        ends = _run_on(connection, run, ("bash", "-c", _ENDS, "jobdeck"), some).split(b"\0")[1:-1]
        for path, end in zip(some, ends, strict=False):
            line = as_seen(end).strip().rpartition("\n")[2].strip()
            lines[path] = "" if re.match(ANNOUNCEMENT, line) else line[:LONGEST_LINE]
    return lines


def _run_on(connection: Connection, run: Run, argv: Sequence[str], paths: Iterable[str]) -> bytes:
    """A file that has gone meanwhile only lacks from the answer."""
    short = (posixpath.relpath(path, run.directory) for path in paths)
    command = Command((*argv, *short), directory=run.directory, timeout_seconds=20)
    return connection.transport.run(command).stdout
