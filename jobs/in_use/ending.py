"""Ends an idle app or terminal with the rights of an admin's own account, and tells its owner.

This is done within the request, so that no time passes between the last check and the end.
"""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from jobs import auditing
from jobs.active.actions import operation_worker, operations
from jobs.active.actions.selection import Target
from jobs.active.models import Action
from jobs.background.leases import Leases
from jobs.clusters.connecting import connections
from jobs.clusters.users import identities
from jobs.composer import notifications
from jobs.composer.notifications import Notification
from jobs.in_use import checking, items
from jobs.in_use.items import Item
from jobs.interactive.models import AppSession, Notice
from jobs.interactive.sessions import notices
from jobs.pages import changes
from jobs.terminal import statuses
from jobs.terminal.models import Terminal
from scheduler import terminals
from scheduler.model.controls import Control, Order
from scheduler.model.errors import Conflict, Refused, Unreachable

LEASES = Leases("end-idle", timedelta(seconds=45))


def end(item: Item, admin: User, asked_at: datetime) -> None:
    """End the item, unless it is not idle or has been used since the admin was asked."""
    with LEASES.hold(item.check.kind, item.check.key) as is_held:
        if not is_held:
            raise Conflict("It is being ended already.")
        _require_idle_terminals_in(item)
        pid = checking.check(item).pid
        _require_idle(item, asked_at)
        if item.has_own_job:
            _stop_job(item, admin)
        else:
            assert isinstance(item.source, Terminal)
            assert pid
            _signal(item, item.source.node, pid, admin)
        _tell_owner(item, admin.get_username())


def _require_idle(item: Item, asked_at: datetime) -> None:
    reason = item.why_not_end
    if not reason and item.check.active_at and item.check.active_at > asked_at:
        reason = "It has been used since you were asked."
    if reason:
        raise _left_alone(f"{reason} {item.check.problem}".strip())


def _require_idle_terminals_in(item: Item) -> None:
    """The shells that are open in a job end with it."""
    for other in items.terminals_in_job_of(item) if item.has_own_job else ():
        if other.source != item.source:
            checking.check(other)
            if other.why_not_end:
                raise _left_alone("A terminal in its job is not known to be idle.")


def _left_alone(reason: str) -> Conflict:
    auditing.refused(reason)
    return Conflict(f"It was not ended. {reason}")


def _stop_job(item: Item, admin: User) -> None:
    if (entry := item.entry) is None:
        raise _left_alone("Its job has not been listed yet.")
    target = Target(entry.cluster, entry.scheduler_id, entry)
    operation = operations.store(Order(Control.STOP), [target], by=admin)
    operation_worker.perform(operation.pk, entry.cluster)
    action = operation.actions.get()
    if action.status == Action.Status.SKIPPED:
        raise _left_alone(action.problem)
    if action.status == Action.Status.FAILED:
        raise _refusal(
            f"Your account on {item.cluster.title} could not stop its job.", action.problem
        )
    if action.status != Action.Status.DONE:
        raise Unreachable(f"The scheduler did not answer, so it may have ended. {action.problem}")


def _signal(item: Item, node: str, pid: int, admin: User) -> None:
    connection = connections.connect(item.cluster.id, admin)
    other_owner = None if item.owner == admin else identities.of(item.owner, item.cluster).name
    try:
        terminals.signal_to_close(connection.transport, node, pid, other_owner)
    except Refused as problem:
        raise _refusal(f"Your account could not signal it on {node}.", str(problem)) from None


def _refusal(sentence: str, words: str) -> Refused:
    auditing.refused(words)
    return Refused(f"It was not ended. {sentence}\n{words}")


def _tell_owner(item: Item, admin: str) -> None:
    if isinstance(item.source, AppSession):
        with transaction.atomic():
            if AppSession.objects.filter(pk=item.source.pk).update(ended_by=admin):
                notices.add(item.source, Notice.Kind.ENDED_BY_ADMIN)
                changes.announce(changes.JOBS, user=item.owner.pk)
        return
    reason = statuses.record_ended_by(item.source, admin)
    if settings.MAIL_DOMAIN:
        title = f"Your terminal on {item.cluster.title} was ended"
        notice = Notification(title, reason, item.source.get_absolute_url(), "■")
        notifications.mail(item.owner, notice)
