"""Makes a site's certificate logins, and keeps the connections that belong to no portal user."""

import threading

from django.conf import settings

from jobs.clusters.config.cluster_config import Cluster
from scheduler.transports.ssh import Authority, CertificateLogin, SshTransport

POLLING = "polling"  # The actor that is named in the polling account's certificates.

# There is one connection for each login node, account and actor, however many clusters the node
# serves.
_transports: dict[tuple[str, str, str], SshTransport] = {}
_lock = threading.Lock()


def node_of(cluster: Cluster) -> str:
    return f"{cluster.host}:{cluster.port or 22}"


def login(cluster: Cluster, account: str, *, actor: str) -> CertificateLogin:
    """Return a certificate login as the account.

    The caller must already have made sure that `actor` is allowed to act as that account.
    """
    site, host, port = settings.SITE, cluster.host, cluster.port or 22
    assert site, "only a site can log in as another"
    assert host, "a site's clusters have hosts"
    authority = Authority(site.authority_key)
    return CertificateLogin(host, port, account, authority, site.known_hosts, site.addresses, actor)


def transport(cluster: Cluster, account: str, *, actor: str) -> SshTransport:
    key = (node_of(cluster), account, actor)
    with _lock:
        if key not in _transports:
            _transports[key] = SshTransport(login(cluster, account, actor=actor))
        return _transports[key]


def polling_transport(cluster: Cluster) -> SshTransport:
    return transport(cluster, cluster.poll_user or "", actor=POLLING)


def close_all() -> None:
    with _lock:
        while _transports:
            _transports.popitem()[1].close()
