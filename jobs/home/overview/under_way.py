"""Gathers a user's running apps, open terminals, and running and waiting jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Case, Count, Q, When

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry, in_queue
from jobs.active.models.indexing import unindexed
from jobs.composer import selectors
from jobs.composer.models import ACTIVE_STATES, Job, Run
from jobs.home.overview import rows
from jobs.home.overview.rows import JobRow
from jobs.interactive import selectors as app_sessions
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking
from jobs.pages.states import Progress
from jobs.terminal import selectors as terminals
from jobs.terminal import statuses
from jobs.terminal.models import Kind
from jobs.terminal.views.tabs import Tab
from scheduler.model.states import FINAL_STATES, State

JOBS_SHOWN = 6


@dataclass(frozen=True)
class UnderWay:
    sessions: list[AppSession]
    tabs: list[Tab]
    jobs: list[JobRow]  # These are the first few, with those that run before those that wait.
    job_counts: Progress  # This counts them all, and an array as one.

    @property
    def more_jobs(self) -> int:
        return self.job_counts.total - len(self.jobs)


def of_user(viewer: Viewer) -> UnderWay:
    active = list(app_sessions.active_among(app_sessions.sessions_of(viewer.user)))
    checking.note_watching(active)
    listed = terminals.terminals_of(viewer.user).filter(ended_at=None)
    tabs = [Tab(each, terminals.entry_of(each, viewer)) for each in listed]
    if tabs:
        reachable = [each for each, status in viewer.statuses.items() if status.reachable]
        statuses.request_checks(listed.filter(cluster__in=reachable))

    shown_apart = [each.run.entry_key for each in active if each.run and each.run.entry_key]
    interactive = (tab.entry for tab in tabs if tab.terminal.kind == Kind.INTERACTIVE)
    shown_apart += [entry.key for entry in interactive if entry]
    sessions = [each for each in active if not each.is_over]
    return UnderWay(sessions, tabs, *_jobs(viewer, shown_apart))


def _jobs(viewer: Viewer, left_out: Sequence[int]) -> tuple[list[JobRow], Progress]:
    """List the user's entries in the queue, after the jobs in My Jobs that have none there."""
    entries = QueueEntry.with_batches.filter(viewer.own(), in_queue(), unindexed(Q(batch=None)))
    entries = entries.exclude(key__in=left_out)
    counts = Counter(dict(entries.values_list("state").annotate(Count("key"))))
    unlisted = _without_active_entry(viewer)
    counts.update(job.state for job in unlisted)

    running_first = Case(When(state=State.RUNNING, then=0), default=1)
    first = list(entries.order_by(running_first, "-key")[:JOBS_SHOWN])
    runs = Run.objects.filter(
        job__owner=viewer.user, state__in=ACTIVE_STATES, entry_key__in=[each.key for each in first]
    )
    job_of = {run.entry_key: run.job for run in runs.select_related("job").defer("script_text")}
    listed = [rows.of_job(job) for job in unlisted[:JOBS_SHOWN]]
    for entry in first:
        row = rows.of_entry(entry)
        if job := job_of.get(entry.key):
            row = replace(row, name=job.name, address=job.get_absolute_url())
        listed.append(row)
    listed.sort(key=lambda row: row.state != State.RUNNING)
    return listed[:JOBS_SHOWN], Progress(counts)


def _without_active_entry(viewer: Viewer) -> list[Job]:
    """Return the jobs that no poll has seen yet, or that go on only through their child jobs."""
    is_unseen = Q(current_run__state__in=ACTIVE_STATES, current_run__entry_key=None)
    goes_on = Q(tasks_state__in=ACTIVE_STATES, current_run__state__in=FINAL_STATES)
    return list(selectors.jobs_of(viewer.user).filter(is_unseen | goes_on))
