"""Keeps each user's `Identity` current: their Unix account, groups and project accounts."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from jobs.background.sending import Task, enqueue
from jobs.clusters.accounts import account_checks, unix_accounts
from jobs.clusters.accounts.account_checks import MAX_AGE, RECHECK_AFTER, is_older
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.models import Identity
from jobs.prepared_queries import Prepared, prefetch
from scheduler.adapters.capabilities import Accounts
from scheduler.model.errors import Unreachable

USE_NOTED_EVERY = timedelta(hours=1)


def of(user: User, cluster: Cluster) -> Identity:
    """Return the user's identity on the cluster, asking the cluster if no account is stored."""
    identity = user.identities.filter(cluster=cluster.id).exclude(name="").first()
    return identity or refresh(user, cluster)


def refresh(user: User, cluster: Cluster) -> Identity:
    if settings.SITE:
        account_checks.check(user, cluster)
    else:
        _store_own_account(user, cluster)
    identity, _ = Identity.objects.get_or_create(user=user, cluster=cluster.id)
    if identity.name and is_older(identity.accounts_at, MAX_AGE):
        # The scheduler's accounting is down, so the stored project accounts stay in use.
        with suppress(Unreachable):
            accounts = connections.for_polling(cluster).adapter.get(Accounts)
            identity.accounts = list(accounts.list_accounts(identity.name)) if accounts else []
            identity.accounts_at = timezone.now()
            identity.save(update_fields=["accounts", "accounts_at"])
    return identity


def refresh_stale(cluster: Cluster) -> None:
    """Refresh the old identities on a personal portal's cluster. Each of its polls calls this."""
    for user in _users_not_checked(cluster.id, timezone.now() - MAX_AGE):
        refresh(user, cluster)


@Prepared
def _users_not_checked(cluster_id: str, since: datetime) -> QuerySet[User]:
    fresh = Identity.objects.filter(cluster=cluster_id, checked_at__gt=since)
    return User.objects.exclude(pk__in=fresh.values("user"))


def keep_fresh(user: User) -> None:
    """Keep a site user's identities current. Each of their requests calls this.

    A worker normally does the check. The request waits for it only if the user has been away.
    """
    # The rest of the request reads the identities several times.
    prefetch(user, "identities", _identities_of)
    stored = {identity.cluster: identity for identity in user.identities.all()}
    for cluster in registry.all_clusters():
        account_checks.check_if_old(user, cluster, identity := stored.get(cluster.id))
        if identity is None:
            refresh_soon(user, cluster)
        elif is_older(identity.attempted_at, RECHECK_AFTER):
            account_checks.request_check(Task.REFRESH_IDENTITY, identity)
    if any(is_older(each.used_at, USE_NOTED_EVERY) for each in stored.values()):
        note_use(user)


@Prepared
def _identities_of(user_id: int) -> QuerySet[Identity]:
    return Identity.objects.filter(user=user_id)


def note_use(user: User) -> None:
    with suppress(OperationalError):  # A full disk must not keep anyone from reading.
        Identity.objects.filter(user=user).update(used_at=timezone.now())


def refresh_soon(user: User, cluster: Cluster) -> None:
    enqueue(Task.REFRESH_IDENTITY, user.pk, cluster.id)


def _store_own_account(user: User, cluster: Cluster) -> None:
    account = unix_accounts.look_up_own(connections.connect(cluster.id, user).transport)
    fields = {"name": account.name, "groups": account.groups, "checked_at": timezone.now()}
    Identity.objects.update_or_create(user=user, cluster=cluster.id, defaults=fields)
