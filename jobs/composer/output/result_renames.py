"""Decides which of a job's results a new run would overwrite, and what they are renamed to."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from jobs.composer.arrays import attempts, job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.files import own_folders
from jobs.composer.files.kept_names import KEPT_LOGS, original_of, suffix_before, suffix_of
from jobs.composer.models import Run, RunValues
from scheduler.model.errors import NotFound
from scheduler.model.requests import LogPattern
from scheduler.model.states import Cause
from scheduler.transports.files import Files, Kind
from scheduler.workspace.logs import is_log


def renames_for(
    run: Run, values: RunValues, patterns: Sequence[LogPattern], files: Files
) -> Iterator[tuple[str, str]]:
    """Yield the renames after which `results` holds only what the tasks' latest attempts wrote.

    `values` and `patterns` are those that `run` is about to be submitted with.
    """
    within = own_folders.results_in(own_folders.of_job(run.job))
    if run.script_path.startswith(f"{within}/"):
        return
    named = f"{run.directory}/{within}"
    try:
        results, info = files.follow(named)
        if info.kind is not Kind.DIRECTORY:
            return
        present = {each.name for each in files.list(results)}
    except NotFound:
        return
    runs = [each for each in job_tasks.relevant_runs(run.job, before=run) if each.attempted_at]
    last = job_tasks.values_of(runs[0]) if runs else None
    inside = f"{glob.escape(named)}/"
    logs = [
        replace(each, pattern=f"{glob.escape(results)}/{each.pattern.removeprefix(inside)}")
        for each in {*patterns, *(each for earlier in runs for each in earlier.log_patterns)}
        if each.pattern.startswith(inside)
    ]

    # If `results` is a link, it is not renamed as a whole. Its target may hold much else, and the
    # link would be left dangling.
    if last and not last.tasks and files.stat(named).kind is not Kind.LINK:
        # A run with the same values may continue from the results that are there.
        if present and (values.tasks or dict(last.shared) != dict(values.shared)):
            yield from _without_logs(results, results + suffix_of(runs[0]), logs, files)
        return
    earlier = job_tasks.tasks_of(run.job, before=run) if last and last.tasks else []
    for number, suffix in _task_folders_to_move(run, values, earlier):
        if str(number) in present:
            old, new = f"{results}/{number}", f"{results}{suffix}/{number}"
            yield from _without_logs(old, new, logs, files)


def _task_folders_to_move(
    run: Run, values: RunValues, tasks: Sequence[Task]
) -> Iterator[tuple[int, str]]:
    """Yield the number of each task whose folder must move, with the suffix of its run."""
    earlier, of_others = (
        {task.number: task for task in tasks},
        job_tasks.runs_of_other_sweeps(run.job),
    )
    swept, shared = values.by_task, dict(values.shared)
    submitted = set(attempts.numbers_in(run)) & swept.keys()
    for number in sorted(earlier.keys() | submitted):
        task, other = earlier.get(number), of_others.get(number)
        owner = task.run if task else None
        if other and not (owner and task and task.has_started and owner.pk > other.pk):
            if number in submitted:
                yield number, suffix_of(other)
            continue
        stays = task and number in swept and job_tasks.is_same_task(task, swept[number], shared)
        resumes = task and stays and _was_interrupted(task) and task.shared == shared
        if (number in submitted or not stays) and not resumes:
            yield number, suffix_of(owner) if owner else suffix_before(run)


def _was_interrupted(task: Task) -> bool:
    """Return whether the task was ended by its time limit, a node failure or preemption.

    Such a task finds its folder as it left it, so that it can continue from a checkpoint.
    """
    causes = (each.outcome.cause for each in task.attempts if each.outcome.has_started)
    return next(causes, "") in (Cause.TIME_LIMIT, Cause.NODE, Cause.PREEMPTED)


def _without_logs(
    old: str, new: str, logs: Sequence[LogPattern], files: Files
) -> Iterator[tuple[str, str]]:
    """Yield the renames that move everything under `old` except logs and their directories.

    Logs must stay where their runs look for them, and a scheduler needs their directory to exist.
    """
    if not any(_leads_through(each.pattern, old) for each in logs):
        if not (is_log(original_of(old), logs) or old.endswith(f"/{KEPT_LOGS}")):
            yield old, new
    elif files.stat(old).kind is Kind.DIRECTORY:
        for each in files.list(old):
            yield from _without_logs(f"{old}/{each.name}", f"{new}/{each.name}", logs, files)


def _leads_through(pattern: str, directory: str) -> bool:
    wanted, parts = pattern.split("/"), directory.split("/")
    return len(wanted) > len(parts) and all(map(fnmatchcase, parts, wanted))
