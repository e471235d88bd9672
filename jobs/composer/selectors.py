"""Looks up and locks a user's jobs and runs. No function here finds another user's job."""

import re

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, NullIf

from jobs.active.models import QueueEntry
from jobs.composer.models import ACTIVE_STATES, Job, Run
from jobs.prepared_queries import Prepared
from scheduler.model.errors import NotFound
from scheduler.model.states import State


def jobs_of(user: User) -> QuerySet[Job]:
    return _with_current_run(user.jobs.filter(is_app_session=False).order_by("-used_at", "-pk"))


def get_job(user: User, job_id: int) -> Job:
    for job in _job(user.pk, job_id):
        job.owner = user
        return job
    raise NotFound("You have no such job. It may have been deleted.")


def get_run(user: User, job_id: int, number: int) -> Run:
    job = get_job(user, job_id)
    for run in _run(job.pk, number):
        run.job = job
        return run
    raise NotFound(f"This job has no run {number}.")


def _with_current_run(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.select_related("current_run__stop_action", "project").defer(
        "current_run__script_text"
    )


@Prepared
def _job(user_id: int, job_id: int) -> QuerySet[Job]:
    return _with_current_run(Job.objects.filter(owner=user_id, pk=job_id))


@Prepared
def _run(job_id: int, number: int) -> QuerySet[Run]:
    return Run.objects.filter(job=job_id, number=number).defer("script_text")


def run_of_entry(user: User, entry_key: int) -> Run | None:
    """Return the user's run behind a queue entry, or None if it was not submitted in My Jobs."""
    if (entry := QueueEntry.with_batches.filter(key=entry_key).first()) is None:
        return None
    runs = Run.objects.filter(
        job__owner=user,
        cluster=entry.cluster,
        scheduler_id=entry.submission_id,
        entry_key=entry.batch_id or entry.key,
    )
    return runs.defer("script_text").order_by("pk").first()


def search(user: User, words: str, state: str) -> QuerySet[Job]:
    """Return the user's jobs that match all the words and the state.

    `state` may also be “active”, which matches every job that the scheduler still has.
    """
    jobs = jobs_of(user)
    for word in words[:500].replace("\0", " ").split()[:20]:
        # A regular expression is used because SQLite's icontains ignores the case of ASCII letters
        # only.
        pattern = re.escape(word)
        jobs = jobs.filter(
            Q(name__iregex=pattern)
            | Q(current_run__scheduler_id=word)
            | Q(directory__iregex=pattern)
        )
    if state == State.DRAFT:
        return jobs.filter(current_run=None)
    jobs = jobs.alias(now=Coalesce(NullIf("tasks_state", Value("")), "current_run__state"))
    if state == "active":
        return jobs.filter(now__in=ACTIVE_STATES)
    return jobs.filter(now=state) if state in list(State) else jobs


def lock(job: Job) -> Job:
    """Return the job as it is now, and keep it from changing until the transaction ends."""
    # A full lock would also stop PostgreSQL from checking the foreign key of a run at its commit,
    # and so deadlock with a worker that holds the run.
    if locked := Job.objects.select_for_update(no_key=True).filter(pk=job.pk).first():
        return locked
    raise NotFound("This job has been deleted.")
