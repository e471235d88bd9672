"""Stores a user's request to submit a job, which `submit_worker` then carries out."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from jobs import auditing
from jobs.auditing import WorkKind
from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.arrays import job_tasks
from jobs.composer.chains import dependencies
from jobs.composer.models import APP_SESSION, Job, Recipe, Run, Watch, stored_options, stored_tasks
from jobs.pages import changes
from scheduler.model.errors import Conflict
from scheduler.model.requests import ChosenTasks, JobOptions
from scheduler.model.states import State


def why_not_submit(job: Job) -> str:
    if job.deletion:
        return "The job is being deleted."
    if job.is_active:
        return "The job has been submitted. Stop it or let it end to submit it again."
    if job.is_app_session and (job.current_run_id or job.problem):
        return APP_SESSION
    if not job.script:
        return "Choose a script in Job Options first."
    return ""


@transaction.atomic
def request_submit(job: Job, *, from_rescue: bool | None = None) -> Run:
    """Create a run. Without `from_rescue`, a DAG that has a rescue file is later refused."""
    job = selectors.lock(job)
    _refuse_unless_submittable(job)
    if from_rescue and not job.is_dag:
        raise Conflict("Only a DAG has a rescue file to continue from.")
    run = _new_run(job, "Submitted", from_rescue=from_rescue)
    _make_current(job, run)
    return run


def request_rerun(job: Job, parts: Sequence[ChosenTasks], options: JobOptions) -> None:
    """Create a run for each part of the chosen tasks. The caller must have locked the job."""
    _refuse_unless_submittable(job)
    run = None
    for place, part in enumerate(parts, start=1):
        count = len(part.numbers)
        which = f", part {place} of {len(parts)}" if len(parts) > 1 else ""
        run = _new_run(
            job,
            f"Submitted {count:,} of its tasks{which}",
            rerun_values=stored_tasks(part),
            option_values=stored_options(options),
            previous_part=run,
        )
    assert run
    _make_current(job, run)


@transaction.atomic
def request_repeat(job: Job, original: Run) -> Run:
    """Submit the job as `original` was submitted. The job's own options stay as they are."""
    job = selectors.lock(job)
    _refuse_unless_submittable(job)
    same = ["script", "starts_beside_script", "option_values", "rerun_values"]
    details = {name: getattr(original, name) for name in same}
    which = f"run {original.number}" if original.job_id == job.pk else str(original)
    run = _new_run(job, f"Submitted as {which} was", repeats=original, from_rescue=False, **details)
    _make_current(job, run)
    return run


def change_options(job: Job, **values: int) -> Job:
    """Change some options, and return the job, which stays locked until the transaction ends."""
    job = selectors.lock(job)
    job.option_values |= values
    job.save(update_fields=["option_values"])
    return job


def _refuse_unless_submittable(job: Job) -> None:
    registry.get(job.cluster, job.owner)
    if reason := why_not_submit(job):
        raise Conflict(reason)


def _new_run(job: Job, event: str, **details: Any) -> Run:
    recipe = {field.name: getattr(job, field.name) for field in Recipe._meta.fields}
    number = (job.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    run = job.runs.create(number=number, awaited=dependencies.awaited_by(job), **(recipe | details))
    run.events.create(state=State.SUBMITTING, text=event)
    auditing.requested("Submit", [audit_subjects.of_run(run, WorkKind.SUBMIT)])
    enqueue(Task.SUBMIT_RUN, run.pk)
    return run


def _make_current(job: Job, run: Run) -> None:
    if job.notifies:
        Watch.objects.create(user=job.owner, run=run)
    job.current_run, job.problem, job.is_archived = run, "", False
    job.tasks_state, job.task_counts = "", {}
    job.used_at = job.updated_at = timezone.now()
    job.save()
    changes.announce(changes.JOBS, user=job.owner_id)
    if run.only_tasks:
        job_tasks.update_job_state(job.pk)


@transaction.atomic
def request_submit_chain(in_order: Sequence[Job]) -> None:
    """Request all the jobs of a chain, or none if one is refused.

    A worker submits each once the jobs that it waits for have their ids.
    """
    if not in_order:
        raise Conflict("No job of the chain is left to submit.")
    dependencies.refuse_if_waiting_for_old_run(in_order)
    for job in in_order:
        request_submit(job)
