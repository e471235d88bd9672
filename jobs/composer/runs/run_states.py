"""Changes the state of a run that is being submitted or stopped, under the lock of its job."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs import auditing
from jobs.auditing import Outcome, Work, WorkKind
from jobs.composer.arrays import job_tasks
from jobs.composer.models import Job, Run
from jobs.pages import changes
from scheduler.model.states import State

STOPPED_EARLY = "Stopped before it reached the scheduler"


def end_unsubmitted(run: Run, state: State, text: str) -> None:
    """End a run that has no scheduler id, and settle its events in the audit log."""
    with changing_state(run):
        if submitting(run.pk).update(state=state, ended_at=timezone.now()):
            run.events.create(state=state, text=text)
            was_stopped = state is State.CANCELLED
            submit, stop = Work(WorkKind.SUBMIT, run.pk), Work(WorkKind.STOP, run.pk)
            auditing.settle(submit, Outcome.SKIPPED if was_stopped else Outcome.UNKNOWN, text)
            auditing.settle(stop, Outcome.DONE if was_stopped else Outcome.UNKNOWN, text)


@contextmanager
def changing_state(run: Run) -> Iterator[None]:
    """Open a transaction for a change to the run's state, and update the job's state after it."""
    with transaction.atomic():
        job = lock_job_of(run)
        yield
        if job and job.tasks_state:
            job_tasks.update_job_state(job.pk)
        if job:
            changes.announce(changes.JOBS, user=job.owner_id)


def lock_job_of(run: Run) -> Job | None:
    """Lock the run's job. All code locks a job before its run, which prevents deadlocks."""
    return Job.objects.select_for_update(no_key=True).filter(pk=run.job_id).first()


def submitting(run_id: int) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id, state=State.SUBMITTING)


def unprepared(run_id: int) -> QuerySet[Run]:
    return submitting(run_id).filter(attempted_at=None)
