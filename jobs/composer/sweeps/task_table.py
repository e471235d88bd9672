"""The tasks of an array. A sweep's are read from the script at first, and later from the runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobs.composer.arrays import job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.job_templates import project_manifests
from jobs.composer.models import Job, JobForm, RunValues
from jobs.composer.parameters.script_block import Values


@dataclass(frozen=True)
class Sweep:
    tasks: Sequence[Task]
    shared: Values  # These are the values that all tasks share, as the newest run had them.

    @property
    def columns(self) -> list[str]:
        """The names of the values that differ between the tasks."""
        swept = (name for task in self.tasks for name in task.swept)
        changed = (name for task in self.tasks for name in self.outdated_values(task))
        return list(dict.fromkeys([*swept, *changed]))

    def outdated_values(self, task: Task) -> list[str]:
        """Return the names of the shared values that have changed since the task last ran."""
        return [name for name, now in self.shared.items() if task.values.get(name, now) != now]


def is_sweep(job: Job) -> bool:
    """Return whether the job is a sweep, without asking the cluster."""
    if newest := _as_last_submitted(job):
        return bool(newest.tasks)
    form = JobForm.objects.filter(job=job, is_array=False).first()
    return bool(form and job.options.array and form.is_swept)


def is_submitted_array(job: Job) -> bool:
    """Return whether the job's current run is an array, without asking the cluster."""
    run = job.current_run
    if not (run and run.scheduler_id) or run.is_dag:
        return False
    return bool(job.progress or run.options.array or run.only_tasks)


def load(job: Job) -> Sweep:
    """Return the job's tasks, of which there are none if it is no array."""
    if not is_sweep(job):
        is_dag = job.current_run and job.current_run.is_dag
        return Sweep([] if is_dag else job_tasks.tasks_of(job), {})
    if newest := _as_last_submitted(job):
        return Sweep(job_tasks.tasks_of(job), dict(newest.shared))
    planned = project_manifests.planned_tasks(job)
    return Sweep([Task(number, values) for number, values in planned.items()], {})


def _as_last_submitted(job: Job) -> RunValues | None:
    return job_tasks.newest_values(job_tasks.relevant_runs(job))
