"""Finds the logs, results and last line of output of each task in a sweep.

Schedulers and scripts name output files in many ways, so a task's file is recognised by the header
line that the task prints first.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from glob import has_magic

from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.arrays import job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.files import directories
from jobs.composer.files.kept_names import RESULTS, suffix_of
from jobs.composer.models import Job, Run
from jobs.composer.output.job_logs import JobLogs
from jobs.composer.parameters.script_block import TASK_HEADER
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.model.requests import LogPattern, Stream
from scheduler.model.states import State
from scheduler.workspace.logs import Log, read_tail, terminal_text, varying_numbers

MAX_LINE_LENGTH = 300
_PRINT_TAILS = (
    r"""for file; do printf '\0'; tail -c 2000 -- "$file" | tr -d '\0'; done; printf '\0'"""
)


@dataclass(frozen=True)
class TaskOutput:
    """The files and the last line that a task's latest attempt has written."""

    log: Log | None = None
    errors: Log | None = None
    last_line: str = ""  # For a failed task, this is the last line of its errors, if it has any.
    results: str = ""  # This is the task's folder within the job's directory, once that exists.


def of_tasks(job: Job, tasks: Sequence[Task]) -> dict[int, TaskOutput]:
    outputs = {task.number: TaskOutput() for task in tasks}
    started = [task for task in tasks if task.has_started]
    runs = {task.run for task in started if task.run}
    folders = _result_folders(job, runs)
    of_others = job_tasks.runs_of_other_sweeps(job) if folders else {}
    for run in runs:
        connection = connections.connect(run.cluster, job.owner)
        logs = _logs_by_task(connection, run)
        own = {task.number: task for task in started if task.run == run}
        logs_to_read = {
            number: logs.get(number, ())[: 2 if task.state is State.FAILED else 1]
            for number, task in own.items()
        }
        lines = _last_lines(
            connection, run, [log for each in logs_to_read.values() for log in each]
        )
        for number in own:
            said = [
                lines[log.place] for log in logs_to_read[number] if log and lines.get(log.place)
            ]
            places = [f"{RESULTS}{suffix_of(run)}/{number}"]
            if of_others.get(number, run).pk <= run.pk:
                places.append(f"{RESULTS}/{number}")
            log, errors = logs.get(number, (None, None))
            outputs[number] = TaskOutput(
                log=log,
                errors=errors,
                last_line=said[-1] if said else "",
                results=next((each for each in places if each in folders), ""),
            )
    return outputs


def shares_output_file(run: Run) -> bool:
    """Return whether several tasks write to one file, whose last line could be any task's."""
    return bool(run.log_patterns) and not _per_task_patterns(run)


def _per_task_patterns(run: Run) -> list[LogPattern]:
    is_alone = sum(run.task_counts.values()) <= 1
    return [each for each in run.log_patterns if is_alone or has_magic(each.pattern)]


def _result_folders(job: Job, runs: Collection[Run]) -> set[str]:
    """Return the paths of the tasks' result folders that exist.

    The runs' kept folders are listed too, because an interrupted submit may have renamed the folder
    of a task's latest attempt.
    """
    found: set[str] = set()
    with suppress(Refused):
        folder = directories.folder_of(job)
        wanted = {RESULTS, *(RESULTS + suffix_of(run) for run in runs)}
        for parent in wanted & {each.name for each in folder.list()} if runs else ():
            found |= {f"{parent}/{each.name}" for each in folder.list(parent)}
    return found


def _logs_by_task(connection: Connection, run: Run) -> dict[int, tuple[Log, Log | None]]:
    """Return the output file and the error file of each task.

    The two belong together if their names contain the same numbers.
    """
    patterns = _per_task_patterns(run)
    logs = JobLogs(connection.files, patterns, run, run).find().own
    errors = {
        varying_numbers(log.path, patterns): log for log in logs if log.stream is Stream.ERRORS
    }
    by_place = {log.place: log for log in logs if log.stream is Stream.OUTPUT}
    found = {}
    for some in in_chunks(list(by_place)):
        search = ("grep", "-a", "-m1", "-HZo", "-E", f"^{TASK_HEADER}", "--")
        said = _run_on(connection, run, search, some).decode(errors="surrogateescape")
        for name, number in re.findall(f"(?m)^(.*)\0{TASK_HEADER}", said):
            if log := by_place.get(posixpath.normpath(posixpath.join(run.directory, name))):
                found[int(number)] = (log, errors.get(varying_numbers(log.path, patterns)))
    return found


def _last_lines(connection: Connection, run: Run, logs: Iterable[Log | None]) -> dict[str, str]:
    """Return the last line of each log, by the file's path.

    The files that only this run has written to are read together in one command.
    """
    lines, whole = {}, []
    for log in filter(None, logs):
        if log.start or log.end is not None:
            tail = read_tail(connection.files, log)
            lines[log.place] = _last_line(tail.lines + tail.unfinished_line)
        else:
            whole.append(log.place)
    for some in in_chunks(whole):
        ends = _run_on(connection, run, ("bash", "-c", _PRINT_TAILS, "jobdeck"), some).split(b"\0")[
            1:-1
        ]
        for path, end in zip(some, ends, strict=False):
            lines[path] = _last_line(terminal_text(end))
    return lines


def _last_line(text: str) -> str:
    line = text.strip().rpartition("\n")[2].strip()
    return "" if re.match(TASK_HEADER, line) else line[:MAX_LINE_LENGTH]


def _run_on(connection: Connection, run: Run, argv: Sequence[str], paths: Iterable[str]) -> bytes:
    """Run a command on the files and return its output. A file that has gone is skipped."""
    short = (posixpath.relpath(path, run.directory) for path in paths)
    command = Command((*argv, *short), directory=run.directory, timeout_seconds=20)
    return connection.transport.run(command).stdout
