"""Works out why a session has ended, from the scheduler, the app host and the log."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from jobs.active.explanations import reasons
from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.models import Run
from jobs.composer.output.job_logs import JobLogs
from jobs.interactive.models import AppSession, SessionState
from scheduler.app_host import status
from scheduler.app_host.remote.host import DISK_FULL
from scheduler.model.errors import ClusterError, DiskFull, Refused
from scheduler.model.requests import PRIVATE_NAME, Stream
from scheduler.model.states import Cause, State
from scheduler.notation.quantities import format_duration

LOG_LINES = 20
# The job's last words may take this long to show on a shared file system.
FILES_SHOW_WITHIN = timedelta(seconds=30)
_FULL = re.compile("No space left on device|Disk quota exceeded")


@dataclass(frozen=True)
class Outcome:
    state: SessionState
    explanation: str
    log_end: str = ""


def read(session: AppSession) -> Outcome | None:
    """Return the outcome of a session whose job is over, or None if it is too early to tell."""
    if (run := session.run) is None:
        return Outcome(SessionState.FAILED, session.job.problem)
    if run.state == State.CANCELLED or (run.stop_requested_at and run.cause != Cause.MEMORY):
        return Outcome(SessionState.ENDED, "It was stopped.")
    if run.cause == Cause.TIME_LIMIT and session.was_ready:
        return Outcome(SessionState.ENDED, "It reached its time limit.")
    may_wait = timezone.now() - session.job.updated_at < FILES_SHOW_WITHIN
    try:
        connection = connections.connect(run.cluster, session.job.owner)
        return _from_files(session, run, connection, may_wait)
    except ClusterError:
        if may_wait:
            return None
        has_failed = run.state == State.FAILED or not session.was_ready
        return Outcome(
            SessionState.FAILED if has_failed else SessionState.ENDED, _by_scheduler(run)
        )


def _from_files(
    session: AppSession, run: Run, connection: Connection, may_wait: bool
) -> Outcome | None:
    said = status.read(connection.files, run.directory)
    if said.was_idle:
        idle = format_duration(int(session.values["idle_minutes"]) * 60)
        return Outcome(SessionState.ENDED, f"It was stopped after it had been idle for {idle}.")
    if session.was_ready and not said.problem and run.state != State.FAILED:
        return Outcome(SessionState.ENDED, "It was closed.")
    log_end = JobLogs.of_run(connection.files, run).end_of(Stream.ERRORS, LOG_LINES).text
    if run.cause not in ("", Cause.EXIT_CODE, Cause.SIGNAL):
        explanation = _by_scheduler(run)
    elif run.exit_code == DISK_FULL or _is_full(connection, run):
        explanation = f"The disk or your quota is full at {run.directory}. Delete some files."
    elif _FULL.search(log_end):
        explanation = "A disk or your quota is full. The log may say where."
    elif may_wait and not (said.problem or log_end or run.cause == Cause.SIGNAL):
        return None
    else:
        explanation = said.problem or _by_scheduler(run)
    return Outcome(SessionState.FAILED, explanation, log_end)


def _by_scheduler(run: Run) -> str:
    entry = QueueEntry.objects.filter(key=run.entry_key or 0).first()
    if entry and (explanation := reasons.explain(entry)):
        advice = " Launch it again with more memory." if run.cause == Cause.MEMORY else ""
        return explanation.sentence + advice
    return f"Its job has ended: {run.state_label}."


def _is_full(connection: Connection, run: Run) -> bool:
    """Try a write, since a full disk may have kept the job from saying so."""
    probe = f"{run.directory}/{PRIVATE_NAME}/space"
    try:
        connection.files.write(probe, [bytes(8192)])
        connection.files.remove(probe)
    except Refused as refusal:
        return isinstance(refusal, DiskFull)
    return False
