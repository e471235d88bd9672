"""A cluster's scheduler and files, as one user."""

import threading
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters import crowding, registry, unfinished_writes
from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter, Installation
from scheduler.commands import Command
from scheduler.errors import ClusterError, TimedOut, Unreachable
from scheduler.transports.base import Transport
from scheduler.transports.files import Files
from scheduler.transports.local import LocalTransport
from scheduler.transports.ssh import Authority, CertificateLogin, Login, PersonalLogin, SshTransport
from scheduler.transports.ssh.errors import HostKeyProblem, LoginRefused, SignInNeeded
from scheduler.workspace.folder import Folder, RecordDraft, expand_home

this_machine = LocalTransport()
# One for each account on each login node, whichever clusters it serves.
_transports: dict[Hashable, SshTransport] = {}
_transports_lock = threading.Lock()


@dataclass(frozen=True)
class Connection:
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
    """Nothing is contacted until the connection is used."""
    cluster = registry.get(cluster_id, user)
    crowding.admit(user.pk, cluster)
    if settings.SITE:
        account = user.identities.get(cluster=cluster.id).name
        made = as_account(cluster, account, actor=user.username)
    else:
        made = _personal(cluster)
    return replace(made, record_draft=partial(unfinished_writes.recorded, user.pk, cluster.id))


def for_polling(cluster: Cluster) -> Connection:
    if not settings.SITE:
        return _personal(cluster)
    return as_account(cluster, cluster.poll_user or "", actor="polling")


def as_account(cluster: Cluster, account: str, *, actor: str) -> Connection:
    """On a site. Whoever calls this has made sure that `actor` may be that account."""
    site, host, port = settings.SITE, cluster.host, cluster.port or 22
    assert site, "only a site can log in as another"
    assert host, "a site's clusters have hosts"

    def login() -> Login:
        authority = Authority(site.authority_key)
        return CertificateLogin(
            host, port, account, authority, site.known_hosts, site.addresses, actor
        )

    return Connection(cluster, _shared((host, port, account, actor), login))


def may_pass(problem: ClusterError) -> bool:
    """Whether it is a break in the connection, which needs nobody's help and is cheap to retry."""
    lasting = TimedOut | HostKeyProblem | LoginRefused | SignInNeeded
    return isinstance(problem, Unreachable) and not isinstance(problem, lasting)


def personal_transport(host: str, port: int | None) -> SshTransport:
    assert not settings.SITE, "a site never reads ~/.ssh"
    return _shared((host, port), lambda: PersonalLogin(host, port))


def close_personal_transport(host: str, port: int | None) -> None:
    with _transports_lock:
        if transport := _transports.pop((host, port), None):
            transport.close()


def close_all() -> None:
    with _transports_lock:
        while _transports:
            _transports.popitem()[1].close()


def _personal(cluster: Cluster) -> Connection:
    transport = personal_transport(cluster.host, cluster.port) if cluster.host else this_machine
    return Connection(cluster, transport)


def _shared(key: Hashable, login: Callable[[], Login]) -> SshTransport:
    with _transports_lock:
        if key not in _transports:
            _transports[key] = SshTransport(login())
        return _transports[key]
