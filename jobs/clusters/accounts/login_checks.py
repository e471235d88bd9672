"""Finds out whether sshd lets the portal log in as an account, without getting the portal banned.

Only a new login can show this, because an open connection keeps working after the permission to
make it has been withdrawn.
"""

import threading
from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from jobs.clusters.accounts import site_logins
from jobs.clusters.accounts.unix_accounts import Account
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import RefusedLogin
from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import LoginRefused
from scheduler.transports.ssh.connections.backoff import REFUSED_FIRST_SECONDS, REFUSED_MAX_SECONDS

ACTOR = "access-check"
# By default, fail2ban bans an address at its fifth failure in ten minutes.
MAX_REFUSALS = 4
# A script may retry for ever. Repeated refusals therefore have a lower limit, which leaves some
# attempts for people who are signing in.
MAX_REFUSALS_FOR_REPEAT = 2
COUNTED_FOR = timedelta(minutes=10)
KEPT_FOR = timedelta(hours=2)

# There is a lock for each login node and account, so that simultaneous requests cause only one
# refusal.
_locks: defaultdict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)


class TooManyRefusals(Unreachable):
    """The login was not tried, because the login node has recently refused too many logins."""


def is_accepted(cluster: Cluster, account: Account, *, is_expected: bool, at_sign_in: bool) -> bool:
    """Return whether sshd accepts a login as the account. Raise `Unreachable` if that is unknown.

    A login that `is_expected` to succeed is tried however many others were refused. Otherwise
    someone could delay the end of a user's access by causing refusals.
    """
    with _locks[site_logins.node_of(cluster), account.name]:
        # The usual remedy for a refusal is to change the account's groups, so such a change ends
        # the wait.
        if next_attempt_at(cluster, account.name, account.groups):
            return False
        if _refusals(cluster).filter(account=cluster.poll_user).exists():
            _require_polling_login(cluster)
        recent = _refusals(cluster).filter(at__gt=timezone.now() - COUNTED_FOR)
        is_repeat = not at_sign_in and _times_refused(cluster, account.name, account.groups)
        if is_repeat and not is_expected and recent.count() >= MAX_REFUSALS_FOR_REPEAT:
            return False
        if not is_expected and recent.count() >= MAX_REFUSALS:
            raise TooManyRefusals(f"{cluster.title} has refused several logins of late.")
        try:
            _log_in(cluster, account.name)
        except LoginRefused:
            refusal = _count_refusal(cluster, "")
            _require_polling_login(cluster)
            refusal.account, refusal.groups = account.name, account.groups
            refusal.save()
            return False
        return True


def next_attempt_at(cluster: Cluster, name: str, groups: list[str]) -> datetime | None:
    """Return when a refused account may next be tried, or None if it may be tried now."""
    if not (times := _times_refused(cluster, name, groups)):
        return None
    seconds = min(REFUSED_FIRST_SECONDS * 2 ** (len(times) - 1), REFUSED_MAX_SECONDS)
    until = times[-1] + timedelta(seconds=seconds)
    return until if until > timezone.now() else None


def require_no_outage(cluster: Cluster) -> None:
    """Raise `LoginRefused` until the polling account may be tried again after a refusal."""
    if next_attempt_at(cluster, cluster.poll_user or "", []):
        raise LoginRefused(
            f"{cluster.title} refuses the portal's logins. Tell the portal's administrators."
        )


def _require_polling_login(cluster: Cluster) -> None:
    """Raise `LoginRefused` if the login node refuses the polling account too.

    Such a node has an outage or does not know the portal's key, so its refusals say nothing about
    any user.
    """
    name = cluster.poll_user or ""
    with _locks[site_logins.node_of(cluster), name]:
        require_no_outage(cluster)
        try:
            _log_in(cluster, name)
        except LoginRefused:
            _count_refusal(cluster, name)
            raise


def _log_in(cluster: Cluster, name: str) -> None:
    site_logins.login(cluster, name, actor=ACTOR).verify()
    _refusals(cluster).filter(account=name).update(account="")


def _count_refusal(cluster: Cluster, name: str) -> RefusedLogin:
    RefusedLogin.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    return RefusedLogin.objects.create(node=site_logins.node_of(cluster), account=name)


def _times_refused(cluster: Cluster, name: str, groups: list[str]) -> list[datetime]:
    refusals = _refusals(cluster).filter(account=name).order_by("at")
    return [each.at for each in refusals if each.groups == groups]


def _refusals(cluster: Cluster) -> QuerySet[RefusedLogin]:
    return RefusedLogin.objects.filter(node=site_logins.node_of(cluster))
