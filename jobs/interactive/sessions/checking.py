"""Looks on the cluster whether a session is ready, and reads its outcome once its job has ended."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from jobs.background.leases import Leases
from jobs.background.sending import Task
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.composer.models import Run
from jobs.interactive import selectors
from jobs.interactive.models import AppSession, Notice, SessionState
from jobs.interactive.sessions import notices, outcomes
from jobs.pages import changes, non_utf8
from jobs.prepared_queries import Prepared
from scheduler.app_host import routes, status
from scheduler.model.errors import ClusterError
from scheduler.model.states import FINAL_STATES, State

LEASES = Leases("app-check", timedelta(seconds=30))
# While someone watches, a waiting session is checked too, as it may start between two polls.
WATCHED_FOR = timedelta(seconds=60)
QUICK_FOR = timedelta(minutes=5)


def request_due() -> None:
    now = timezone.now()
    LEASES.send_again(Task.CHECK_APP_SESSION, _due(now, now - WATCHED_FOR))


@Prepared
def _due(now: datetime, watched_since: datetime) -> QuerySet[AppSession, tuple[int]]:
    def run_is(*states: State) -> Q:
        return Q(job__current_run__state__in=states)

    may_have_started = run_is(State.RUNNING) | (
        run_is(State.QUEUED) & Q(watched_at__gt=watched_since)
    )
    is_as_when_ready = run_is(State.RUNNING) & Q(ready_restarts=F("job__current_run__restarts"))
    return AppSession.objects.filter(
        (Q(ready_at=None) & may_have_started)
        | (Q(ready_at__isnull=False) & ~is_as_when_ready)
        | run_is(*FINAL_STATES)
        | Q(job__current_run=None),
        outcome="",
        check_after__lte=now,
    ).values_list("pk")


def note_watching(sessions: Iterable[AppSession]) -> None:
    now = timezone.now()
    for session in sessions:
        is_stale = now - session.watched_at > WATCHED_FOR / 2
        # A job that had ended can be put back in the queue.
        if session.job.is_active and (session.outcome or (is_stale and not session.ready_at)):
            AppSession.objects.filter(pk=session.pk).update(watched_at=now, outcome="")


def check(session_id: int) -> None:
    with LEASES.hold(session_id) as is_held:
        due = selectors.with_runs().filter(outcome="", check_after__lte=timezone.now())
        if not (is_held and (session := due.filter(pk=session_id).first())):
            return
        before = (session.state, session.explanation)
        if session.run is None or session.run.is_final:
            _settle(session)
        else:
            _look_for_app(session, session.run)
        _store(session, has_changed=before != (session.state, session.explanation))


def _look_for_app(session: AppSession, run: Run) -> None:
    now = timezone.now()
    is_new = run.is_running and now - (run.started_at or now) < QUICK_FOR
    pause_seconds = 0.2 if is_new else 0.8
    ready_at, problem = None, ""
    try:
        connection = connections.connect(run.cluster, session.job.owner)
        said = status.read(connection.files, run.directory)
        if said.address:
            pause_seconds = 3
            routes.find(connection.transport, said.address)
            ready_at = timezone.now()
        problem = said.problem
    except ClusterError as failure:
        pause_seconds, problem = 3, str(failure)
    # After a requeue the file is that of the earlier attempt, until the host starts again.
    explanation = non_utf8.readable(problem) if run.is_running else ""
    if (ready_at and not session.was_ready and not run.is_running) or (
        explanation and not session.explanation
    ):
        polling.poll_soon(run.cluster)  # The job has started or ended since the last poll.
    session.explanation = explanation
    session.ready_at, session.ready_restarts = ready_at, run.restarts
    session.was_ready |= bool(ready_at)
    session.check_after = timezone.now() + timedelta(seconds=pause_seconds)


def _settle(session: AppSession) -> None:
    if outcome := outcomes.read(session):
        session.outcome, session.explanation = outcome.state, non_utf8.readable(outcome.explanation)
        session.log_end = non_utf8.readable(outcome.log_end).replace("\0", "")
        session.ready_at = None
    else:
        session.check_after = timezone.now() + timedelta(seconds=2)


@transaction.atomic
def _store(session: AppSession, *, has_changed: bool) -> None:
    names = ("ready_at", "ready_restarts", "was_ready", "outcome", "explanation", "log_end")
    found = {name: getattr(session, name) for name in (*names, "check_after")}
    if not AppSession.objects.filter(pk=session.pk).update(**found):
        return  # It has been removed meanwhile.
    if session.outcome == SessionState.FAILED:
        notices.add(session, Notice.Kind.FAILED)
    elif has_changed and session.state is SessionState.READY:
        notices.add(session, Notice.Kind.READY)
    if has_changed:
        changes.announce(changes.JOBS, user=session.job.owner_id)
