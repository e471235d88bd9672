"""Keeps a copy of who each user is on each cluster."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models import prefetch_related_objects
from django.utils import timezone

from jobs.background import enqueue
from jobs.clusters import connections, registry, unix_accounts
from jobs.clusters.config import Cluster
from jobs.clusters.models import Identity
from jobs.clusters.unix_accounts import Account
from scheduler.errors import Unreachable

MAX_AGE = timedelta(minutes=5)
ASK_AGAIN_AFTER = timedelta(minutes=1)


def of(user: User, cluster: Cluster) -> Identity:
    known = user.identities.filter(cluster=cluster.id).exclude(name="").first()
    return known or refresh(user, cluster)


def refresh(user: User, cluster: Cluster) -> Identity:
    identity = _refresh_account(user, cluster)
    if identity.name and _is_older(identity.accounts_at, MAX_AGE):
        with suppress(Unreachable):  # accounting is down, and the accounts last seen will do
            adapter = connections.for_polling(cluster).adapter
            identity.accounts = list(adapter.list_accounts(identity.name))
            identity.accounts_at = timezone.now()
            identity.save(update_fields=["accounts", "accounts_at"])
    return identity


def remember(user: User, cluster: Cluster, account: Account | None) -> Identity:
    now = timezone.now()
    facts = {
        "name": account.name if account else "",
        "groups": account.groups if account else [],
        "checked_at": now,
        "attempted_at": now,
    }
    return Identity.objects.update_or_create(user=user, cluster=cluster.id, defaults=facts)[0]


def refresh_stale(cluster: Cluster) -> None:
    """For a personal portal, whose polls do this."""
    fresh = Identity.objects.filter(cluster=cluster.id, checked_at__gt=timezone.now() - MAX_AGE)
    for user in User.objects.exclude(pk__in=fresh.values("user")):
        refresh(user, cluster)


def keep_fresh(user: User) -> None:
    """For a site, at each request. Only after a pause does the request wait for the answer."""
    prefetch_related_objects([user], "identities")  # for all that the request asks about them
    stored = {identity.cluster: identity for identity in user.identities.all()}
    for cluster in registry.everything():
        identity = stored.get(cluster.id) or Identity()
        if _is_older(identity.attempted_at, ASK_AGAIN_AFTER):
            if _is_older(identity.attempted_at, MAX_AGE):
                with suppress(Unreachable):
                    _refresh_account(user, cluster)
                user.refresh_from_db(fields=["identities"])
            # Once, not at every request until the answer comes: a silent login node would
            # otherwise soon hold every thread that submits and stops jobs.
            question = f"identity:{user.pk}:{cluster.id}:{identity.attempted_at}".replace(" ", "T")
            if cache.add(question, True, ASK_AGAIN_AFTER.total_seconds()):
                refresh_soon(user, cluster)


def refresh_soon(user: User, cluster: Cluster) -> None:
    enqueue("jobs.clusters.tasks.refresh_identity", user.pk, cluster.id)


def _refresh_account(user: User, cluster: Cluster) -> Identity:
    try:
        if settings.SITE:
            account = unix_accounts.of_person(cluster, user.username)
        else:
            account = unix_accounts.own(connections.connect(cluster.id, user).transport)
    except Unreachable:
        attempt = {"attempted_at": timezone.now()}
        Identity.objects.update_or_create(user=user, cluster=cluster.id, defaults=attempt)
        raise
    return remember(user, cluster, account)


def _is_older(moment: datetime | None, age: timedelta) -> bool:
    return moment is None or timezone.now() - moment > age
