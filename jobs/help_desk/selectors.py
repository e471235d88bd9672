"""Finds the job that a user asks about. No function here finds another user's."""

from dataclasses import dataclass
from functools import cached_property

from django.contrib.auth.models import User

from jobs.active import audit_subjects as entry_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.models import QueueEntry
from jobs.auditing import Subject
from jobs.composer import audit_subjects as job_subjects
from jobs.composer import selectors
from jobs.composer.models import Job, Run
from jobs.interactive import selectors as session_selectors
from jobs.interactive.models import AppSession


@dataclass(frozen=True)
class AskedJob:
    """A job from a shell has only an entry, and one that was never submitted has only a job."""

    viewer: Viewer
    job: Job | None = None
    run: Run | None = None
    entry: QueueEntry | None = None
    is_whole_job: bool = False  # Whether the user asks about the job, and not one of its runs.

    @property
    def task(self) -> QueueEntry | None:
        """The entry, if the question is about one task of an array."""
        return self.entry if self.entry and self.entry.batch_id else None

    @property
    def record(self) -> Job | Run | QueueEntry:
        """The record that says the most about what was asked about."""
        record = self.task or self.run or self.job or self.entry
        assert record
        return record

    @property
    def state_label(self) -> str:
        if self.session:
            return str(self.session.state.label)
        return (self.job if self.job and self.is_whole_job else self.record).state_label

    @property
    def address(self) -> str:
        whole_job = self.job if self.is_whole_job else None
        return (self.session or whole_job or self.record).get_absolute_url()

    @cached_property
    def session(self) -> AppSession | None:
        if not (self.job and self.job.is_app_session):
            return None
        return session_selectors.sessions_of(self.viewer.user).filter(job=self.job).first()

    @property
    def audit_subject(self) -> Subject:
        if self.job:
            return job_subjects.of_job(self.job)
        assert self.entry
        return entry_subjects.of_entry(self.entry)


def of_job(user: User, job_id: int, number: int | None = None) -> AskedJob:
    """Return one of the job's runs, or without `number` the job as it is now."""
    viewer, job = Viewer(user), selectors.get_job(user, job_id)
    run = job.current_run if number is None else selectors.get_run(user, job_id, number)
    own = viewer.visible(with_batches=True).filter(viewer.own())
    entry = own.filter(key=run.entry_key).first() if run and run.entry_key else None
    return AskedJob(viewer, job, run, entry and (entry.batch or entry), is_whole_job=number is None)


def of_entry(user: User, key: int) -> AskedJob:
    viewer = Viewer(user)
    entry, run = lookup.own(viewer, key), selectors.run_of_entry(user, key)
    return AskedJob(viewer, run.job if run else None, run, entry)
