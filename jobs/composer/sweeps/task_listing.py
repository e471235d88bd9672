"""Reads a job's table of tasks, for its page, its downloads and the API."""

from collections.abc import Sequence
from dataclasses import replace

from jobs.composer.arrays.job_tasks import Task
from jobs.composer.models import Job, JobForm
from jobs.composer.sweeps import task_outputs
from jobs.composer.sweeps.task_columns import MAX_TASKS_READ, TaskTable
from jobs.composer.sweeps.task_table import Sweep


def without_output(job: Job, sweep: Sweep) -> TaskTable:
    form = JobForm.objects.filter(job=job).first()
    return TaskTable(sweep, {}, {each.name: each.label for each in form.parameters} if form else {})


def is_read_whole(sweep: Sweep) -> bool:
    return len(sweep.tasks) <= MAX_TASKS_READ


def with_output(job: Job, table: TaskTable, tasks: Sequence[Task]) -> TaskTable:
    return replace(table, written=task_outputs.of_tasks(job, tasks))


def whole(job: Job, sweep: Sweep) -> TaskTable:
    return with_output(job, without_output(job, sweep), sweep.tasks)
