"""Finds out which of an array's log files belongs to which task.

A sweep's task is recognised by the header line that it prints first, however its file is named.
Any other task is recognised by its number in the file's name.
"""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Sequence
from glob import has_magic

from jobs.clusters.connecting.connections import Connection
from jobs.composer.arrays import attempts
from jobs.composer.models import Run
from jobs.composer.output.job_logs import JobLogs
from jobs.composer.parameters.script_block import TASK_HEADER
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command
from scheduler.model.requests import TASK_NUMBER, LogPattern, Stream
from scheduler.workspace.logs import Log, varying_numbers

TaskLogs = dict[int, tuple[Log, Log | None]]  # Each task has its output, and perhaps its errors.


def by_task(connection: Connection, run: Run, *, is_sweep: bool) -> TaskLogs:
    """Return each task's files. Two belong together if their names contain the same numbers."""
    patterns = _per_task_patterns(run)
    logs = JobLogs(connection.files, patterns, run, run).find().own
    errors = {
        varying_numbers(log.path, patterns): log for log in logs if log.stream is Stream.ERRORS
    }
    outputs = [log for log in logs if log.stream is Stream.OUTPUT]
    numbered = (_by_header if is_sweep else _by_name)(connection, run, outputs) if outputs else ()
    return {
        number: (log, errors.get(varying_numbers(log.path, patterns))) for number, log in numbered
    }


def shares_output_file(run: Run) -> bool:
    """Return whether several tasks write to one file, whose last line could be any task's."""
    return bool(run.log_patterns) and not _per_task_patterns(run)


def lacks_task_numbers(connection: Connection, run: Run) -> bool:
    """Return whether the tasks have files of their own, but with no task's number in the name."""
    return bool(_per_task_patterns(run)) and not _is_alone(run) and not _names(connection, run)


def _is_alone(run: Run) -> bool:
    return (sum(run.task_counts.values()) or len(attempts.numbers_in(run))) <= 1


def _per_task_patterns(run: Run) -> list[LogPattern]:
    is_alone = _is_alone(run)
    return [each for each in run.log_patterns if is_alone or has_magic(each.pattern)]


def _by_header(connection: Connection, run: Run, logs: Sequence[Log]) -> Iterator[tuple[int, Log]]:
    search = ("grep", "-a", "-m1", "-HZo", "-E", f"^{TASK_HEADER}", "--")
    for some in in_chunks(logs):
        by_name = {posixpath.relpath(log.place, run.directory): log for log in some}
        command = Command((*search, *by_name), directory=run.directory, timeout_seconds=20)
        said = connection.transport.run(command).stdout.decode(errors="surrogateescape")
        for name, number in re.findall(f"(?m)^(.*)\0{TASK_HEADER}", said):
            if name in by_name:
                yield int(number), by_name[name]


def _by_name(connection: Connection, run: Run, logs: Sequence[Log]) -> Iterator[tuple[int, Log]]:
    names, submitted = _names(connection, run), attempts.numbers_in(run)
    if len(submitted) == len(logs) == 1 and not names:
        yield submitted[0], logs[0]
    # Such a scheduler names a task's files by the task's position in the whole array.
    in_order = []
    if connection.adapter.arrays.ids_count_from_zero:
        in_order = attempts.numbers_in_array(run.options.array)
    for log in logs:
        if found := next(filter(None, (each.match(log.path) for each in names)), None):
            number = int(found["task"])
            if not in_order:
                yield number, log
            elif number < len(in_order):
                yield in_order[number], log


def _names(connection: Connection, run: Run) -> list[re.Pattern[str]]:
    """Return the expressions that find a task's number in the path of its output."""
    submission = run.as_submission(run.script_text)
    patterns = connection.adapter.task_log_patterns(submission, run.scheduler_id, run.account_name)
    expressions = (
        fnmatch.translate(each.pattern)
        .replace(TASK_NUMBER, "(?P<task>[0-9]{1,18})", 1)
        .replace(TASK_NUMBER, "(?P=task)")
        for each in patterns
        if each.stream is Stream.OUTPUT and TASK_NUMBER in each.pattern
    )
    return list(map(re.compile, expressions))
