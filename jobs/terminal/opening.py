"""Opens a terminal: on a login node, in a running job, or in a new interactive job.

This is done within the request, as work on files is, because the user waits for the prompt.
"""

from django.contrib.auth.models import User
from django.db import transaction

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.entries.from_records import as_record
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.pages import changes
from jobs.terminal import audit_subjects, closing, selectors
from jobs.terminal.models import Kind, Terminal
from scheduler import terminals
from scheduler.adapters.capabilities import Shells
from scheduler.model.commands import Command
from scheduler.model.errors import Conflict, Refused
from scheduler.model.requests import JobOptions
from scheduler.transports import files
from scheduler.workspace.folder import expand_home


def on_login_node(user: User, cluster_id: str, directory: str = "") -> Terminal:
    connection = _connect(user, cluster_id)
    terminal = Terminal(owner=user, cluster=cluster_id, kind=Kind.LOGIN)
    return _start(terminal, connection, directory=_checked_directory(connection, directory))


def in_job(user: User, entry_key: int, kind: Kind = Kind.JOB, cluster_id: str = "") -> Terminal:
    """Open a shell, or with `Kind.TOP` a view of the processes, in a running job of the user's."""
    entry = lookup.own(Viewer(user), entry_key)
    if cluster_id not in ("", entry.cluster):
        raise Refused(f"That job is on the cluster {entry.cluster}.")
    if entry.is_batch:
        raise Conflict("An array has no node of its own. Choose one of its running tasks.")
    if not entry.is_running:
        raise Conflict(f"Job {entry.scheduler_id[:80]} is not running.")
    connection = _connect(user, entry.cluster)
    shells = connection.adapter.require(Shells)
    command = (shells.top_of_job if kind == Kind.TOP else shells.shell_in_job)(as_record(entry))
    terminal = Terminal(owner=user, cluster=entry.cluster, kind=kind, entry_key=entry.key)
    return _start(terminal, connection, command=command)


def interactive_job(
    user: User, cluster_id: str, options: JobOptions, directory: str = ""
) -> Terminal:
    connection = _connect(user, cluster_id)
    terminal = Terminal(owner=user, cluster=cluster_id, kind=Kind.INTERACTIVE)
    place = _checked_directory(connection, directory) or connection.files.home()
    command = connection.adapter.require(Shells).interactive_job(options, terminal.job_name, place)
    _start(terminal, connection, command=command)
    polling.note_change(cluster_id)
    return terminal


def _connect(user: User, cluster_id: str) -> Connection:
    cluster = selectors.get_cluster(user, cluster_id)
    auditing.about(auditing.Subject(cluster=cluster.id))
    return connections.connect(cluster.id, user)


def _checked_directory(connection: Connection, typed: str) -> str:
    """Return the full path of a directory that exists. A relative path starts at the home."""
    if not typed:
        return ""
    path = expand_home(connection.files, typed)
    if connection.files.stat(path).kind is not files.Kind.DIRECTORY:
        raise Refused(f"{typed} is not a directory.")
    return path


def _start(
    terminal: Terminal,
    connection: Connection,
    *,
    directory: str = "",
    command: Command | None = None,
) -> Terminal:
    cluster = connection.cluster
    request = terminals.Request(
        command=command,
        directory=directory,
        variables=cluster.env,
        extra_path=cluster.bin or "",
        idle_seconds=cluster.terminal_idle_hours * 3600,
    )
    terminal.node = terminals.node_for_new_terminal(connection.transport)
    # The row comes first, so that a start which is cut short leaves no shell that nobody knows of.
    _store_within_limit(terminal, connection)
    try:
        terminals.start(connection.transport, terminal.address, request)
    except BaseException:
        closing.request(terminal)
        raise
    Terminal.objects.filter(pk=terminal.pk).update(is_started=True)
    changes.announce(changes.TERMINALS, user=terminal.owner_id)
    auditing.done(audit_subjects.of_terminal(terminal), detail=f"{terminal} {directory}".strip())
    return terminal


@transaction.atomic
def _store_within_limit(terminal: Terminal, connection: Connection) -> None:
    cluster = connection.cluster
    owner = User.objects.select_for_update(no_key=True).get(pk=terminal.owner_id)
    count = owner.terminals.filter(cluster=cluster.id, ended_at=None, closed_at=None).count()
    if count >= cluster.max_terminals:
        auditing.refused("The user has as many terminals as max_terminals allows.")
        raise Conflict(
            f"You have as many terminals open on {cluster.title} as it allows, which is "
            f"{cluster.max_terminals}. Close one first."
        )
    terminal.save()
