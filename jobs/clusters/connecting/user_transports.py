"""Keeps the SSH connections that a site makes as its users.

In each process, a thread closes a user's connections when their access ends.
"""

import logging
import threading
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import connection

from jobs.background.sending import Task
from jobs.clusters.accounts import account_checks, login_checks, site_logins
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from scheduler.transports.ssh import SshTransport

logger = logging.getLogger(__name__)

WATCH_SECONDS = 2
# Accounts are checked early enough that work on a connection seldom has to wait for a check.
CHECK_AFTER = account_checks.MAX_AGE - account_checks.RECHECK_AFTER


@dataclass(frozen=True)
class _Key:
    user_id: int
    node: str  # One login node may serve several clusters.
    account: str


class _Watcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="user-connections", daemon=True)
        self.is_stopped = threading.Event()

    def run(self) -> None:
        while not self.is_stopped.wait(WATCH_SECONDS):
            try:
                _close_ended()
            except Exception as problem:  # The thread must survive an outage of the database.
                logger.warning("Users' open connections could not be checked: %s", problem)
            finally:
                connection.close()


_transports: dict[_Key, SshTransport] = {}
_watchers: list[_Watcher] = []  # There is at most one.
_lock = threading.Lock()


def get(cluster: Cluster, user: User, account: str) -> SshTransport:
    key = _Key(user.pk, site_logins.node_of(cluster), account)
    with _lock:
        if not _watchers:
            _watchers.append(_Watcher())
            _watchers[0].start()
        if key not in _transports:
            login = site_logins.login(cluster, account, actor=user.username)
            _transports[key] = SshTransport(login)
        transport = _transports[key]
    if not transport.is_connected:
        # Otherwise every user would add a refused login of their own.
        login_checks.require_no_outage(cluster)
    return transport


def close_all() -> None:
    with _lock:
        watcher = _watchers.pop() if _watchers else None
        while _transports:
            _transports.popitem()[1].close()
    if watcher:
        watcher.is_stopped.set()
        watcher.join()


def _close_ended() -> None:
    """Close the connections of users whose access has ended, and have old checks repeated."""
    with _lock:
        connected = {key for key, transport in _transports.items() if transport.is_connected}
    if not connected:
        return
    users = User.objects.filter(pk__in={key.user_id for key in connected}, is_active=True)
    allowed = set()
    for user in users.prefetch_related("identities"):
        identities = {each.cluster: each for each in user.identities.all()}
        for cluster in registry.usable_by(user):
            identity = identities[cluster.id]
            allowed.add(key := _Key(user.pk, site_logins.node_of(cluster), identity.name))
            # A long download or the sampling of a job makes no web request that would start a
            # check.
            if key in connected and account_checks.is_older(identity.attempted_at, CHECK_AFTER):
                account_checks.request_check(Task.CHECK_ACCOUNT, identity)
    with _lock:
        for key in (connected - allowed) & _transports.keys():
            _transports.pop(key).close()
