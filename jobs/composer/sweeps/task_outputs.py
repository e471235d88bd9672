"""Finds the logs, results and last line of output of each task in an array."""

import posixpath
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from jobs.clusters.connecting import connections
from jobs.composer.arrays import job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.files import directories, own_folders
from jobs.composer.files.kept_names import suffix_of
from jobs.composer.models import Job, Run
from jobs.composer.parameters.script_block import TASK_HEADER
from jobs.composer.sweeps import json_results, last_lines, task_logs
from jobs.composer.sweeps.json_results import Result
from scheduler.model.errors import Refused
from scheduler.model.states import State
from scheduler.workspace.logs import Log

MAX_LINE_LENGTH = 300


@dataclass(frozen=True)
class TaskOutput:
    """The files and the last line that a task's latest attempt has written."""

    log: Log | None = None
    errors: Log | None = None
    last_line: str = ""  # For a failed task, this is the last line of its errors, if it has any.
    results: str = ""  # This is the task's folder within the job's directory, once that exists.
    result: Result = field(default_factory=dict)  # This is the JSON in the output's last line.
    is_line_the_result: bool = False  # Whether `last_line` says nothing that `result` does not.
    is_result_too_long: bool = False


def of_tasks(job: Job, tasks: Sequence[Task]) -> dict[int, TaskOutput]:
    outputs = dict.fromkeys((task.number for task in tasks), TaskOutput())
    started = [task for task in tasks if task.has_started]
    runs = {task.run for task in started if task.run}
    is_sweep = any(task.swept for task in started)
    results = own_folders.results_in(own_folders.of_job(job))
    folders = _result_folders(job, results, runs) if is_sweep else set()
    of_others = job_tasks.runs_of_other_sweeps(job) if folders else {}
    for run in runs:
        connection = connections.connect(run.cluster, job.owner)
        logs = task_logs.by_task(connection, run, is_sweep=is_sweep)
        own = {task.number: task for task in started if task.run == run}
        logs_to_read = {
            number: logs.get(number, ())[: 2 if task.state is State.FAILED else 1]
            for number, task in own.items()
        }
        lines = last_lines.of_logs(
            connection, run, (log for each in logs_to_read.values() for log in each if log)
        )
        for number in own:
            said = [_without_header(lines.get(log, "")) for log in logs_to_read[number] if log]
            printed, last_line = next(iter(said), ""), next(filter(None, reversed(said)), "")
            result = json_results.read(printed)
            places = [f"{results}{suffix_of(run)}/{number}"]
            if of_others.get(number, run).pk <= run.pk:
                places.append(f"{results}/{number}")
            log, errors = logs.get(number, (None, None))
            outputs[number] = TaskOutput(
                log=log,
                errors=errors,
                last_line=last_line[:MAX_LINE_LENGTH],
                results=next((each for each in places if each in folders), ""),
                result=result,
                is_line_the_result=bool(result) and last_line == printed,
                is_result_too_long=json_results.is_too_long(printed),
            )
    return outputs


def _without_header(line: str) -> str:
    return "" if re.match(TASK_HEADER, line) else line


def _result_folders(job: Job, results: str, runs: Collection[Run]) -> set[str]:
    """Return the paths of the tasks' result folders that exist.

    The runs' kept folders are listed too, because an interrupted submit may have renamed the folder
    of a task's latest attempt.
    """
    found: set[str] = set()
    with suppress(Refused):
        folder, within = directories.folder_of(job), posixpath.dirname(results)
        wanted = {results, *(results + suffix_of(run) for run in runs)}
        for parent in wanted & {posixpath.join(within, each.name) for each in folder.list(within)}:
            found |= {f"{parent}/{each.name}" for each in folder.list(parent)}
    return found
