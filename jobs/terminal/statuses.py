"""Keeps the list of terminals true: what runs in each, and which of them have ended and why.

An attached terminal reports by itself. A worker asks about the others while their owner looks.
"""

from contextlib import suppress
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from jobs import auditing
from jobs.active.models import QueueEntry
from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.pages import changes, non_utf8
from jobs.terminal import audit_subjects, closing
from jobs.terminal.models import Kind, Terminal
from scheduler import terminals
from scheduler.model.errors import ClusterError
from scheduler.notation import quantities
from scheduler.terminals import Gone, Status

CHECK_WHILE_LISTED = timedelta(seconds=30)
ENDED_ARE_LISTED_FOR = timedelta(days=7)
MAX_TEXT_LENGTH = 500


def record(terminal: Terminal, status: Status) -> None:
    """Store what the terminal has reported. A shell that the user has just left is closed."""
    if status.exit_code is None:
        program, directory = (
            non_utf8.readable(text[-MAX_TEXT_LENGTH:])
            for text in (status.program, status.directory)
        )
        # A terminal can answer after it was taken for gone, if its socket had been deleted.
        Terminal.objects.filter(pk=terminal.pk, exit_code=None, closed_at=None, ended_by="").update(
            program=program,
            directory=directory,
            checked_at=timezone.now(),
            ended_at=None,
            end_reason="",
        )
        return
    # Any other end leaves the terminal listed, since its last words may be all that explains it.
    was_left = terminal.kind == Kind.LOGIN and status.ended_by_user and status.exit_code == 0
    if _end(terminal, _describe_exit(terminal, status.exit_code), status.exit_code) and was_left:
        closing.request(terminal)


def record_gone(terminal: Terminal, gone: Gone) -> str:
    """Store that the login node no longer has the terminal, and return the words for that."""
    if terminal.ended_by:
        return terminal.end_reason
    cluster = registry.find(terminal.cluster)
    if gone.was_idle and cluster:
        idle = quantities.format_duration(round(cluster.terminal_idle_hours * 3600))
        reason = f"It was closed after it had been left idle for {idle}."
    else:
        reason = f"Its shell is gone. {terminal.short_node} was restarted, or the shell was killed."
    _end(terminal, reason)
    return reason


def record_ended_by(terminal: Terminal, admin: str) -> str:
    """Store that an admin has ended the terminal, and return the words for that.

    They replace any others, since the terminal's end may have been noticed first.
    """
    reason = f"The admin {admin} ended it, because it was idle."
    ending = {"ended_at": timezone.now(), "end_reason": reason, "ended_by": admin}
    Terminal.objects.filter(pk=terminal.pk).update(program="", **ending)
    changes.announce(changes.TERMINALS, user=terminal.owner_id)
    return reason


def _describe_exit(terminal: Terminal, code: int) -> str:
    subject = {Kind.INTERACTIVE: "The interactive job", Kind.TOP: "The view of the processes"}.get(
        Kind(terminal.kind), "The shell"
    )
    if code < 0:
        return f"{subject} was ended by signal {-code}."
    return f"{subject} has ended" + (f" with exit code {code}." if code else ".")


def _end(terminal: Terminal, reason: str, exit_code: int | None = None) -> bool:
    """Mark the terminal as ended. Return False if that was known, or it has been closed."""
    ending = {"ended_at": timezone.now(), "end_reason": reason, "exit_code": exit_code}
    if not _open(terminal).update(program="", **ending):
        return False
    event = auditing.Event(
        audit_subjects.CLOSE,
        [audit_subjects.of_terminal(terminal)],
        f"{terminal}: {reason}",
        auditing.Outcome.DONE,
    )
    auditing.noticed(terminal.owner, event)
    changes.announce(changes.TERMINALS, user=terminal.owner_id)
    if terminal.kind == Kind.INTERACTIVE:
        polling.note_change(terminal.cluster)
        enqueue(Task.CHECK_TERMINAL, terminal.pk)
    return True


def _open(terminal: Terminal) -> QuerySet[Terminal]:
    return Terminal.objects.filter(pk=terminal.pk, ended_at=None, closed_at=None)


def request_checks(listed: QuerySet[Terminal], older_than: timedelta = CHECK_WHILE_LISTED) -> None:
    """Have a worker ask about those of the terminals of which nothing recent is known."""
    before = timezone.now() - older_than
    is_old = Q(checked_at=None, created_at__lt=before) | Q(checked_at__lt=before)
    due = list(listed.filter(is_old, ended_at=None).values_list("pk", flat=True))
    if due:
        Terminal.objects.filter(pk__in=due, closed_at=None).update(checked_at=timezone.now())
    for key in due:
        enqueue(Task.CHECK_TERMINAL, key)


def check(terminal_id: int) -> None:
    """Ask how the terminal is, or if it has ended see that it has left no job behind."""
    if not (terminal := Terminal.objects.filter(pk=terminal_id, closed_at=None).first()):
        return
    with suppress(ClusterError):  # Nothing is known then, so nothing changes.
        connection = connections.connect(terminal.cluster, terminal.owner)
        if terminal.ended_at:
            closing.stop_job(terminal, connection)
            return
        try:
            record(terminal, terminals.status(connection.transport, terminal.address))
        except Gone as gone:
            record_gone(terminal, gone)


def clean_up() -> None:
    """Notice the ends of terminals that nobody looks at, and close those that have no use left."""
    listed = Terminal.objects.filter(is_started=True, closed_at=None)
    for terminal in listed.filter(ended_at__lt=timezone.now() - ENDED_ARE_LISTED_FOR):
        closing.request(terminal)
    # Where `top` was reached by ssh, it would outlive its job for ever.
    for terminal in listed.filter(kind=Kind.TOP, ended_at=None):
        if not QueueEntry.objects.filter(key=terminal.entry_key or 0, is_active=True).exists():
            _end(terminal, "Its job has ended.")
            closing.request(terminal)
    request_checks(listed, older_than=timedelta(hours=12))
