"""The table of a sweep's tasks, read from the script at first and later from the runs."""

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


def load(job: Job) -> Sweep:
    if newest := _as_last_submitted(job):
        return Sweep(job_tasks.tasks_of(job) if newest.tasks else [], dict(newest.shared))
    planned = project_manifests.planned_tasks(job)
    return Sweep([Task(number, values) for number, values in planned.items()], {})


def _as_last_submitted(job: Job) -> RunValues | None:
    return job_tasks.newest_values(job_tasks.relevant_runs(job))
