"""Decides whether My Jobs offers a user the import. Each cluster is checked at most once a day."""

from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import OperationalError
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.composer.models import OnDemandHome
from jobs.composer.ondemand import importing
from scheduler.model.errors import Refused, Unreachable

LOOK_EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=10)


def cluster_to_offer(user: User) -> Cluster | None:
    """Return the cluster on which the user has Job Composer data, if there is one.

    One cluster is enough, because OnDemand keeps the jobs of all its clusters in one home
    directory.
    """
    homes = {home.cluster: home for home in OnDemandHome.objects.filter(user=user)}
    if any(home.is_settled or home.is_pending for home in homes.values()):
        return None
    with suppress(OperationalError):  # A full disk must not put an error on the My Jobs page.
        for cluster in clusters_of(user):
            if _has_data(homes.get(cluster.id) or OnDemandHome(user=user), cluster):
                return cluster
    return None


def awaits_first_poll(user: User) -> bool:
    """Return whether one of the user's login nodes has not been polled yet.

    A portal opens its first page before it has heard from any of them.
    """
    remote = (cluster for cluster in registry.usable_by(user) if cluster.host)
    return any(not (each.polled_at or each.problem) for each in polling.statuses(remote).values())


def clusters_of(user: User) -> list[Cluster]:
    """Return the clusters that the user can import from.

    The built-in queue comes last, because it shares the home directory of a cluster that has a
    scheduler.
    """
    return sorted(registry.usable_by(user), key=lambda cluster: cluster.scheduler == "local")


def dismiss(user: User) -> None:
    OnDemandHome.objects.filter(user=user).update(is_settled=True)


def _has_data(home: OnDemandHome, cluster: Cluster) -> bool:
    now = timezone.now()
    if home.look_after and now < home.look_after:
        return home.is_found
    if cluster.host and not polling.statuses([cluster])[cluster.id].reachable:
        return home.is_found

    def remember(**facts: object) -> None:
        OnDemandHome.objects.update_or_create(user=home.user, cluster=cluster.id, defaults=facts)

    # This is stored first, so that a home directory that hangs blocks one thread and not many.
    remember(look_after=now + RETRY_AFTER)
    try:
        importing.data_folder(connections.connect(cluster.id, home.user), importing.USUAL_DIRECTORY)
    except Unreachable:
        return home.is_found
    except Refused:
        is_found = False
    else:
        is_found = True
    remember(look_after=now + LOOK_EVERY, is_found=is_found)
    return is_found
