"""Closes a terminal. The request is stored, and a worker hangs the shell up and stops its job."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from jobs import auditing
from jobs.active.models import QueueEntry
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.pages import changes
from jobs.terminal import audit_subjects
from jobs.terminal.models import Kind, Terminal
from scheduler import terminals
from scheduler.model.controls import Control, Order
from scheduler.model.errors import ClusterError, NotFound, Refused

LEASES = Leases("close-terminal", timedelta(seconds=45))
RETRY_AFTER = timedelta(minutes=1)
GIVE_UP_AFTER = timedelta(days=2)
# A terminal that has not started by then belongs to a request that was cut short.
START_WITHIN = timedelta(minutes=3)


def close(terminal: Terminal) -> None:
    """Close a terminal at its owner's request."""
    request(terminal)
    auditing.done(audit_subjects.of_terminal(terminal), detail=str(terminal))


@transaction.atomic
def request(terminal: Terminal) -> None:
    still_open = Terminal.objects.filter(pk=terminal.pk, closed_at=None)
    if still_open.update(closed_at=timezone.now(), checked_at=None):
        enqueue(Task.CLOSE_TERMINAL, terminal.pk)
        changes.announce(changes.TERMINALS, user=terminal.owner_id)


def perform(terminal_id: int) -> None:
    with LEASES.hold(terminal_id) as is_held:
        closed = Terminal.objects.filter(pk=terminal_id, closed_at__isnull=False)
        if not (is_held and (terminal := closed.first())):
            return
        try:
            with suppress(NotFound):  # The cluster is no longer the user's, or the portal's.
                _hang_up(terminal, connections.connect(terminal.cluster, terminal.owner))
        except ClusterError:
            closed.update(checked_at=timezone.now())
        else:
            closed.delete()


def _hang_up(terminal: Terminal, connection: Connection) -> None:
    try:
        was_stopped = stop_job(terminal, connection)
    finally:
        with suppress(terminals.Gone):
            terminals.close(connection.transport, terminal.address)
    if not (was_stopped or terminal.ended_at):  # Its job may have been submitted just now.
        stop_job(terminal, connection)


def stop_job(terminal: Terminal, connection: Connection) -> bool:
    """Stop the terminal's interactive job, which may outlive its shell. Tell whether it had one.

    The scheduler is asked afresh, because no poll may have seen the job yet.
    """
    if terminal.kind != Kind.INTERACTIVE or terminal.exit_code == 0:
        return False
    account, adapter = connection.account_name(), connection.adapter
    # The user may have renamed the job since it was seen.
    seen = QueueEntry.objects.filter(key=terminal.entry_key or 0, is_active=True)
    known = set(seen.values_list("scheduler_id", "submitted_at"))
    ids = [
        job.id
        for job in adapter.list_jobs().jobs
        if job.user == account and not job.state.is_final
        if job.name == terminal.job_name or (job.id, job.submitted_at) in known
    ]
    if ids and (refusals := adapter.control(Order(Control.STOP), ids)):
        raise Refused(f"The interactive job could not be stopped: {refusals}")
    polling.note_change(terminal.cluster)
    return bool(ids)


def recover() -> None:
    now = timezone.now()
    unfinished = Terminal.objects.filter(
        Q(is_started=False, closed_at=None, created_at__lt=now - START_WITHIN)
        | Q(closed_at__lt=now - LOST_AFTER, checked_at=None)
        | Q(closed_at__isnull=False, checked_at__lt=now - RETRY_AFTER)
    )
    due = []
    for terminal in unfinished:
        if terminal.closed_at is None:
            request(terminal)
        elif terminal.closed_at < now - GIVE_UP_AFTER:
            terminal.delete()
        else:
            due.append((terminal.pk,))
    LEASES.send_again(Task.CLOSE_TERMINAL, due)
