"""Asks an app or a terminal how it is used. Workers do so only while an admin looks at the list.

Only its owner can reach either, so the question goes over the owner's connection. It changes
nothing there, and the answer holds nothing but times and flags.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db import OperationalError
from django.db.models import Q
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.entries.from_records import as_record
from jobs.background.leases import Leases
from jobs.background.sending import Task, enqueue_each
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.in_use import items, shells_in_jobs
from jobs.in_use.items import Item
from jobs.in_use.models import ActivityCheck, Kind
from jobs.interactive.models import AppSession
from jobs.terminal import selectors as terminal_selectors
from jobs.terminal import statuses
from jobs.terminal.models import Kind as TerminalKind
from jobs.terminal.models import Terminal
from scheduler import terminals
from scheduler.adapters.capabilities import Processes
from scheduler.app_host import routes, status
from scheduler.model.activity import Activity
from scheduler.model.errors import ClusterError, Unsupported

LEASES = Leases("activity", timedelta(seconds=45))
CHECK_EVERY = timedelta(minutes=1)
KEPT_FOR = timedelta(days=30)


@dataclass(frozen=True)
class Finding:
    activity: Activity | None = None
    problem: str = ""  # If this is set, the activity tells only whether someone is connected.
    pid: int | None = None  # that of a terminal's pty host


def request_due(listed: Sequence[Item]) -> None:
    """Have workers check the items that are due. A lost message is made up for by the next one."""
    now = timezone.now()
    with suppress(OperationalError):  # A full disk must not keep anyone from reading.
        new = [each.check for each in listed if each.check.pk is None]
        ActivityCheck.objects.bulk_create(new, ignore_conflicts=True)
        for kind in Kind:
            keys = [each.check.key for each in listed if each.check.kind == kind]
            is_old = Q(requested_at=None) | Q(requested_at__lt=now - CHECK_EVERY)
            due = ActivityCheck.objects.filter(is_old, kind=kind, key__in=keys)
            if chosen := list(due.values_list("pk", flat=True)):
                ActivityCheck.objects.filter(pk__in=chosen).update(requested_at=now)
                enqueue_each(Task.CHECK_ACTIVITY, chosen)


def item_of(check_id: int) -> Item | None:
    stored = ActivityCheck.objects.filter(pk=check_id).first()
    return items.find(Kind(stored.kind), stored.key) if stored else None


def perform(check_id: int) -> None:
    with LEASES.hold(check_id) as is_held:
        if is_held and (item := item_of(check_id)):
            check(item)


def check(item: Item) -> Finding:
    """Ask now, and store the answer, also in the item itself."""
    try:
        connection = connections.connect(item.cluster.id, item.owner)
        if isinstance(item.source, AppSession):
            finding = _of_app(item.source, connection)
        else:
            finding = _of_terminal(item, item.source, connection)
    except Unsupported:
        finding = Finding(problem="It does not report its use.")
    except ClusterError:  # The message could quote the owner's files or profile.
        finding = Finding(problem="It could not be reached.")
    _store(item.check, finding)
    return finding


def _of_app(session: AppSession, connection: Connection) -> Finding:
    if not (address := status.read(connection.files, session.job.directory).address):
        return Finding(problem="It is not ready.")
    return Finding(routes.find(connection.transport, address).activity())


def _of_terminal(item: Item, terminal: Terminal, connection: Connection) -> Finding:
    try:
        report = terminals.report(connection.transport, terminal.address)
    except terminals.Gone as gone:
        statuses.record_gone(terminal, gone)
        return Finding(problem="It has ended.")
    if isinstance(report, terminals.Status):
        statuses.record(terminal, report)
        return Finding(problem="It has ended.")
    if terminal.kind in (TerminalKind.LOGIN, TerminalKind.TOP):
        return Finding(report.activity, pid=report.pid)

    activity = replace(report.activity, is_busy=False, idle_seconds=report.quiet_seconds)
    entry = terminal_selectors.entry_of(terminal, Viewer(terminal.owner))
    if not (entry and entry.is_running):
        return Finding(activity, "Its job is not running.")
    # A look at the node costs the scheduler a command, so it waits until the answer matters.
    if report.quiet_seconds >= item.cluster.idle_after_minutes * 60:
        is_busy = _runs_something(replace(item, entry=entry), connection)
        if is_busy is None:
            return Finding(activity, "Its job's processes do not tell what it runs.")
        activity = replace(activity, is_busy=is_busy)
    return Finding(activity, pid=report.pid)


def _runs_something(item: Item, connection: Connection) -> bool | None:
    assert item.entry
    try:
        processes = connection.adapter.require(Processes).processes(as_record(item.entry))
    except ClusterError:
        return None
    count = max(len(items.terminals_in_job_of(item)), 1)
    return shells_in_jobs.is_busy(processes, count, whole_job=item.has_own_job)


def _store(stored: ActivityCheck, finding: Finding) -> None:
    now, activity = timezone.now(), finding.activity
    stored.checked_at, stored.problem = now, finding.problem
    stored.is_connected = activity.is_connected if activity else None
    stored.is_busy = bool(activity and activity.is_busy)
    if activity:
        # An earlier check may have seen work that has left no trace since.
        active_at = now - timedelta(seconds=0 if activity.is_busy else activity.idle_seconds)
        stored.active_at = max(active_at, stored.active_at or active_at)
    names = ("checked_at", "problem", "is_connected", "is_busy", "active_at")
    ActivityCheck.objects.update_or_create(
        kind=stored.kind, key=stored.key, defaults={name: getattr(stored, name) for name in names}
    )


def forget_old() -> None:
    ActivityCheck.objects.exclude(requested_at__gt=timezone.now() - KEPT_FOR).delete()
