"""Finds the user's jobs that have ended since their last visit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue
from jobs.active.models.indexing import unindexed
from jobs.clusters.config import registry
from jobs.composer.models import ACTIVE_STATES, Run
from jobs.home.models import Visit
from jobs.home.overview import rows, visits
from jobs.home.overview.rows import JobRow
from jobs.interactive import selectors as app_sessions
from jobs.interactive.models import SessionState
from scheduler.adapters.capabilities import History
from scheduler.model.states import State

MAX_ENDINGS = 2000
# Accounting lags behind, and a cluster's clock may differ from the portal's.
LATE_BY = timedelta(days=1)
# A cluster that stays silent for longer is no longer waited for.
LATEST_BY = timedelta(days=30)


@dataclass(frozen=True)
class Ending:
    key: int  # For an array, this is the key of its batch entry.
    state: str
    restarts: int
    at: datetime

    @property
    def id(self) -> str:
        """A job that has run again, or whose outcome has become known, is shown once more."""
        return f"{self.key} {self.state} {self.restarts}"


def since_last_visit(viewer: Viewer, visit: Visit) -> list[Ending]:
    """Return the new endings, failures first and then the newest, and record them as seen."""
    seen, known_until = visits.seen_before(visit), _known_until(viewer)
    found = _ended_after(viewer, seen.until)
    new = {each.key: each for each in found if not seen.has(each.id, each.at)}
    if len(found) == MAX_ENDINGS:
        known_until = max(known_until, found[-1].at)
    if new:
        for key in _going_on(viewer, list(new)):
            known_until = min(known_until, new.pop(key).at - LATE_BY)
        for key in _sessions_without_failure(viewer, list(new)):
            del new[key]
    visits.record(visit, {each.id: each.at for each in new.values()}, known_until)
    return sorted(new.values(), key=lambda each: each.state != State.FAILED)


def as_rows(viewer: Viewer, endings: Sequence[Ending]) -> list[tuple[JobRow, datetime]]:
    entries = QueueEntry.with_batches.in_bulk([each.key for each in endings])
    runs = Run.objects.filter(job__owner=viewer.user, entry_key__in=entries)
    run_of = {
        run.entry_key: run
        for run in runs.select_related("job__current_run").defer(
            "script_text", "job__current_run__script_text"
        )
    }
    return [
        (_row(entries[each.key], run_of.get(each.key)), each.at)
        for each in endings
        if each.key in entries
    ]


def _row(entry: QueueEntry, run: Run | None) -> JobRow:
    row = rows.of_entry(entry)
    if run is None:
        return row
    if run.job.is_app_session:
        session = app_sessions.with_runs().filter(job=run.job).first()
        row = replace(row, name=run.name, address=(session or run).get_absolute_url())
        if entry.state == State.FAILED:
            return row
        return replace(row, state=State.FAILED, state_label="Failed")
    if run.job.current_run_id == run.pk and not run.job.is_active:
        return replace(rows.of_job(run.job), key=row.key)
    return replace(row, name=run.name, address=run.get_absolute_url())


def _ended_after(viewer: Viewer, moment: datetime) -> list[Ending]:
    own = QueueEntry.with_batches.filter(viewer.own(), in_queue(False), unindexed(Q(batch=None)))
    newest = own.annotate(at=ENDED_OR_NOTICED_AT).filter(at__gt=moment).order_by("-at", "-key")
    fields = newest.values_list("key", "state", "restarts", "at")
    return [Ending(*each) for each in fields[:MAX_ENDINGS]]


def _going_on(viewer: Viewer, keys: Sequence[int]) -> set[int]:
    """Return the entries whose jobs in My Jobs have not ended with them.

    A run follows its entry a moment later, and a job lasts as long as its child jobs do.
    """
    is_active = Q(current_run__state__in=ACTIVE_STATES) | Q(tasks_state__in=ACTIVE_STATES)
    jobs = viewer.user.jobs.filter(is_active, current_run__entry_key__in=keys)
    return set(filter(None, jobs.values_list("current_run__entry_key", flat=True)))


def _sessions_without_failure(viewer: Viewer, keys: Sequence[int]) -> list[int]:
    """Return the entries of apps that were stopped or ran out of time, as an app usually does."""
    sessions = app_sessions.sessions_of(viewer.user).filter(job__current_run__entry_key__in=keys)
    usual = (each.run for each in sessions if each.state is not SessionState.FAILED)
    return [run.entry_key for run in usual if run and run.entry_key]


def _known_until(viewer: Viewer) -> datetime:
    """Return a time up to which Jobdeck has heard of every ending, on all the user's clusters."""
    now = timezone.now()
    heard_at: list[datetime | None] = [now]
    for cluster in viewer.clusters.values():
        heard_at.append(viewer.statuses[cluster.id].polled_at)
        if (identity := viewer.identities.get(cluster.id)) is None:
            heard_at.append(None)
        elif cluster.adapter_class.has(History):
            heard_at.append(identity.history_at)
    if None in heard_at or registry.unconfirmed_for(viewer.user):
        return now - LATEST_BY
    return max(min(filter(None, heard_at)) - LATE_BY, now - LATEST_BY)
