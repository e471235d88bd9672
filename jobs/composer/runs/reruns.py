"""Submits some of an array's tasks again: those that failed, or all that have not completed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from django.db import transaction

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.arrays import attempts, job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.job_templates import project_manifests
from jobs.composer.models import Job, Run
from jobs.composer.runs import submission
from scheduler.model.errors import Conflict, Unsupported
from scheduler.model.indices import Indices
from scheduler.model.requests import ChosenTasks, JobOptions
from scheduler.model.states import State


class TaskFilter(StrEnum):
    FAILED = "failed"
    UNFINISHED = "unfinished"  # These are all the tasks that have not completed.

    def matches(self, task: Task) -> bool:
        if self is TaskFilter.UNFINISHED:
            return task.state is not State.COMPLETED
        # A task whose rerun was stopped still counts as failed.
        states = (each.outcome.state for each in task.attempts)
        return next((each for each in states if each != State.CANCELLED), "") == State.FAILED


def is_offered(cluster_id: str) -> bool:
    cluster = registry.find(cluster_id)
    return cluster is not None and cluster.adapter_class.arrays.can_rerun_tasks


def numbers_of(job: Job, task_filter: TaskFilter) -> list[int]:
    return [task.number for task in job_tasks.tasks_of(job) if task_filter.matches(task)]


def numbers_from(
    entry: QueueEntry, run: Run | None, job: Job | None, task_filter: TaskFilter
) -> list[int]:
    """Return the numbers of the tasks that a button on one submission's page runs again.

    Tasks that have since completed, or been given other values, are left out.
    """
    if job and run and run.pk == job.current_run_id:
        return numbers_of(job, task_filter)
    found = attempts.in_run(run) if run else attempts.in_entry(entry) if entry.is_batch else {}
    picked = {
        number
        for number, each in found.items()
        if task_filter.matches(Task(number, attempts=[each]))
    }
    now = {task.number: task for task in job_tasks.tasks_of(job)} if job else {}
    if run and (then := job_tasks.values_of(run)) and then.tasks:
        swept, shared = then.by_task, dict(then.shared)
        picked = {
            number
            for number in picked & now.keys() & swept.keys()
            if job_tasks.is_same_task(now[number], swept[number], shared)
        }
    return sorted(
        picked - {number for number, task in now.items() if task.state is State.COMPLETED}
    )


def request(job: Job, numbers: Sequence[int], **changed_options: int) -> None:
    """Submit the tasks as a new run, or as several if their list is too long for the scheduler."""
    cluster = registry.get(job.cluster, job.owner)
    if not is_offered(cluster.id):
        raise Unsupported(f"{cluster.title} cannot run only some of a job's tasks again.")
    if reason := submission.why_not_submit(job):
        raise Conflict(reason)
    if not numbers:
        raise Conflict("The job has no such tasks that are left to run again.")
    sweep_size = _size_if_sweep(job, set(numbers))
    whole = _original_submission(job)

    with transaction.atomic():
        seen, job = job.current_run_id, submission.change_options(job, **changed_options)
        if job.current_run_id != seen:
            raise Conflict("The job has just been submitted elsewhere. Look at its tasks again.")
        options = _with_full_range(job.options, sweep_size) if sweep_size else job.options
        longest = cluster.adapter_class.arrays.longest_task_list
        parts = [replace(whole, numbers=part) for part in _in_parts(Indices.of(numbers), longest)]
        submission.request_rerun(selectors.lock(job), parts, options)


def _size_if_sweep(job: Job, chosen: Collection[int]) -> int:
    """Return the number of tasks in the sweep, or 0 if the job is not a sweep.

    Tasks are run again by number, so this refuses if the numbers have changed their meaning. The
    values of a chosen task may have been corrected, but not those of other tasks that have run
    without failing.
    """
    newest = job_tasks.newest_values(job_tasks.relevant_runs(job))
    if not (newest and newest.tasks):
        return 0
    planned = project_manifests.planned_tasks(job)
    for task in job_tasks.tasks_of(job):
        if task.number in chosen:
            is_renumbered = task.number not in planned
        else:
            must_stay = task.state not in (State.DRAFT, State.FAILED, None)
            is_renumbered = must_stay and planned.get(task.number) != task.swept
        if is_renumbered:
            raise Conflict(
                f"The sweep's values have changed, and task {task.number} is no longer what it "
                "was. Give the whole list again in Values, in the same order, or submit all tasks."
            )
    return max(planned)


def _with_full_range(options: JobOptions, sweep_size: int) -> JobOptions:
    """Return the options with the sweep's full array range.

    Job Options may have narrowed the range so that it lacks the chosen tasks.
    """
    _, percent, limit = options.array.partition("%")
    return replace(options, array=f"1-{sweep_size}{percent}{limit}")


def _original_submission(job: Job) -> ChosenTasks:
    """Return the size and time of the last submission of the whole array, with no task chosen."""
    none = Indices(())
    if run := next((each for each in job_tasks.relevant_runs(job) if not each.only_tasks), None):
        return ChosenTasks(none, sum(run.task_counts.values()) or None, run.attempted_at)
    if entry := job_tasks.adopted_entry(job):
        return ChosenTasks(none, entry.task_count, entry.submitted_at)
    return ChosenTasks(none)


def _in_parts(numbers: Indices, longest: int | None) -> Iterator[Indices]:
    """Split task numbers into lists that are each at most `longest` characters long."""
    part: list[range] = []
    length = 0
    for each in numbers.ranges:
        more = len(str(Indices((each,)))) + 1
        if longest and length + more > longest:
            yield Indices(tuple(part))
            part, length = [], 0
        part.append(each)
        length += more
    yield Indices(tuple(part))
