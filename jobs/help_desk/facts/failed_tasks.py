"""Finds the failed tasks of the array that a user asks about."""

from jobs.composer.arrays import attempts, job_tasks
from jobs.composer.arrays.attempts import Attempt
from jobs.help_desk.selectors import AskedJob
from scheduler.model.states import State


def of(asked: AskedJob) -> dict[int, Attempt]:
    """Return the attempts that have failed, in the order of their tasks' numbers."""
    found: dict[int, Attempt] = {}
    if asked.task:
        return found
    if asked.job and asked.run and asked.is_whole_job:  # Its tasks may be spread over reruns.
        found = {task.number: task.latest for task in job_tasks.tasks_of(asked.job) if task.latest}
    elif asked.run:
        found = attempts.in_run(asked.run)
    elif asked.entry and asked.entry.is_batch:
        found = attempts.in_entry(asked.entry)
    return {n: each for n, each in sorted(found.items()) if each.outcome.state == State.FAILED}
