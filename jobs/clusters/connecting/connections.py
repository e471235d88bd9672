"""Gives the rest of Jobdeck its connections to clusters, either as a user or for polling."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.contrib.auth.models import User

from jobs.background import limits
from jobs.clusters.accounts import account_checks, site_logins
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import thread_limits, unfinished_writes, user_transports
from scheduler.adapters.base import Adapter, Installation
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError, NotFound, TimedOut, Unreachable
from scheduler.transports.base import Transport
from scheduler.transports.files import Files
from scheduler.transports.local import LocalTransport
from scheduler.transports.ssh import PersonalLogin, SshTransport
from scheduler.transports.ssh.errors import HostKeyProblem, LoginRefused, SignInNeeded
from scheduler.workspace.folder import Folder, RecordDraft, expand_home

this_machine = LocalTransport()
# A personal portal has one connection for each login node, however many clusters the node serves.
_transports: dict[tuple[str, int | None], SshTransport] = {}
_transports_lock = threading.Lock()


@dataclass(frozen=True)
class Connection:
    """A cluster's scheduler and files, reached as one Unix account."""

    cluster: Cluster
    transport: Transport
    record_draft: RecordDraft = nullcontext

    @property
    def adapter(self) -> Adapter:
        state_directory = str(settings.DATA_DIR / "queues" / self.cluster.id)
        installation = Installation(
            self.cluster.bin, self.cluster.env, state_directory, is_shared=bool(settings.SITE)
        )
        return self.cluster.adapter_class(self.transport.run, installation)

    @property
    def files(self) -> Files:
        return self.transport.files

    def folder(self, path: str) -> Folder:
        return Folder(self.files, path, self.record_draft)

    def account_name(self) -> str:
        reply = self.transport.run(Command(("id", "-un")))
        if reply.exit_code:
            raise Unreachable(reply.complaint)
        return reply.text.strip()

    def jobs_directory(self) -> str:
        path = self.cluster.jobs_dir
        if "$USER" in path:
            path = path.replace("$USER", self.account_name())
        return expand_home(self.files, path)


def connect(cluster_id: str, user: User) -> Connection:
    """Return a connection to the cluster as the user, who must be allowed to use it.

    The cluster is not contacted until the connection is used, unless a site must first check the
    user's account. That check matters for background work, which may run long after the user's last
    request.
    """
    if settings.SITE and (wanted := registry.find(cluster_id)):
        identity = next(
            (each for each in user.identities.all() if each.cluster == cluster_id), None
        )
        account_checks.check_if_old(user, wanted, identity)
    cluster = registry.get(cluster_id, user)
    thread_limits.admit(user.pk, cluster)
    if not settings.SITE:
        connection = _personal(cluster)
    elif identity := user.identities.filter(cluster=cluster.id).exclude(name="").first():
        connection = Connection(cluster, user_transports.get(cluster, user, identity.name))
    else:  # The user's access has ended since the request began.
        raise NotFound(f"You may no longer use {cluster.title}.")
    return replace(
        connection, record_draft=partial(unfinished_writes.recorded, user.pk, cluster.id)
    )


def for_polling(cluster: Cluster) -> Connection:
    """Return a connection as a site's polling account, or as a personal portal's user."""
    limits.note_waiting()
    if not settings.SITE:
        return _personal(cluster)
    return Connection(cluster, site_logins.polling_transport(cluster))


def is_transient(problem: ClusterError) -> bool:
    """Return whether the error is a broken connection, which can simply be retried."""
    lasting = TimedOut | HostKeyProblem | LoginRefused | SignInNeeded
    return isinstance(problem, Unreachable) and not isinstance(problem, lasting)


def personal_transport(host: str, port: int | None) -> SshTransport:
    assert not settings.SITE, "a site never reads ~/.ssh"
    with _transports_lock:
        if (host, port) not in _transports:
            _transports[host, port] = SshTransport(PersonalLogin(host, port))
        return _transports[host, port]


def pass_on_personal_transport(source: Cluster, target: Cluster) -> None:
    """Give the source's connection to a target that has none, and names the same account."""
    keys = [(each.host or "", each.port) for each in (source, target)]
    if keys[0] != keys[1] and not personal_transport(*keys[1]).is_connected:
        close_personal_transport(*keys[1])
        with _transports_lock:
            if transport := _transports.pop(keys[0], None):
                _transports[keys[1]] = transport


def close_personal_transport(host: str, port: int | None) -> None:
    with _transports_lock:
        if transport := _transports.pop((host, port), None):
            transport.close()


def close_all() -> None:
    user_transports.close_all()
    site_logins.close_all()
    with _transports_lock:
        while _transports:
            _transports.popitem()[1].close()


def _personal(cluster: Cluster) -> Connection:
    transport = personal_transport(cluster.host, cluster.port) if cluster.host else this_machine
    return Connection(cluster, transport)
