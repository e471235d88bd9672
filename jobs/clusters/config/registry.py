"""Lists the portal's clusters, and decides which of them a user may use."""

import os
import shutil
from functools import cache

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet

from jobs.clusters.config.cluster_config import Cluster, read_config
from jobs.clusters.models import SavedCluster
from jobs.prepared_queries import Prepared
from scheduler.adapters import ADAPTERS, detection
from scheduler.model.errors import NotFound, Unreachable

LOCAL = Cluster(id="local", title="This machine", scheduler="local")


@cache
def configured() -> tuple[Cluster, ...]:
    """Return the configuration file's clusters, or without a file those found on this machine."""
    if settings.CONFIG_FILE:
        clusters = read_config(settings.CONFIG_FILE, for_site=bool(settings.SITE))
    elif settings.SITE:
        raise ImproperlyConfigured("A site needs clusters. Set JOBDECK_CONFIG to their TOML file.")
    else:
        clusters = (LOCAL, *_detected())
    return tuple(
        cluster if cluster.host else _with_shell_environment(cluster) for cluster in clusters
    )


def all_clusters() -> tuple[Cluster, ...]:
    """Return the configured clusters, and the saved ones whose scheduler has been found."""
    return (*configured(), *(as_cluster(each) for each in saved() if each.scheduler))


def saved() -> list[SavedCluster]:
    """Return the login nodes that a personal portal's user has added. A site has none."""
    if settings.SITE:
        return []
    hidden = [cluster.id for cluster in configured()]
    return [row for row in _saved_rows() if row.id not in hidden]


@Prepared
def _saved_rows() -> QuerySet[SavedCluster]:
    return SavedCluster.objects.filter(is_removed=False).order_by("id")


def as_cluster(row: SavedCluster) -> Cluster:
    return Cluster.model_construct(
        id=row.id,
        title=row.title,
        scheduler=row.scheduler,
        host=row.host,
        port=row.port,
        bin=row.bin or None,
        jobs_dir=row.jobs_dir,
    )


def find(cluster_id: str) -> Cluster | None:
    # The configured clusters are searched first, because that needs no database query.
    for clusters in (configured, all_clusters):
        for cluster in clusters():
            if cluster.id == cluster_id:
                return cluster
    return None


def title_of(cluster_id: str) -> str:
    """Return the cluster's title, or its id if an old job names a cluster that has been removed."""
    cluster = find(cluster_id)
    return cluster.title if cluster else cluster_id


def usable_by(user: User) -> tuple[Cluster, ...]:
    if not settings.SITE:
        return all_clusters()
    confirmed = (each for each in user.identities.all() if each.name and each.is_confirmed)
    groups_on = {each.cluster: each.groups for each in confirmed}
    return tuple(
        cluster
        for cluster in configured()
        if cluster.id in groups_on and not cluster.why_denied(groups_on[cluster.id])
    )


def unconfirmed_for(user: User) -> list[Cluster]:
    """Return the site's clusters whose last check admitted the user, but is no longer valid."""
    if not settings.SITE:
        return []
    lapsed = {each.cluster for each in user.identities.all() if each.name and not each.is_confirmed}
    return [cluster for cluster in configured() if cluster.id in lapsed]


def get(cluster_id: str, user: User) -> Cluster:
    """Return a cluster that the user may use, or raise `NotFound` or `Unreachable`."""
    for cluster in usable_by(user):
        if cluster.id == cluster_id:
            return cluster
    if cluster_id in (each.id for each in unconfirmed_for(user)):
        raise Unreachable(
            f"{title_of(cluster_id)} cannot confirm just now that you may use it. Try again later."
        )
    raise NotFound(f"There is no cluster “{cluster_id}” that you can use.")


def _detected() -> list[Cluster]:
    found = set(filter(shutil.which, detection.programs_to_look_for()))
    return [
        Cluster(id=name, title=ADAPTERS[name].title, scheduler=name)
        for name in detection.detect(found)
    ]


def _with_shell_environment(cluster: Cluster) -> Cluster:
    """Return the cluster with the scheduler's directories and variables from Jobdeck's environment.

    Jobdeck thus uses the same scheduler as the shell that started it, for example after `module
    load`.
    """
    adapter = cluster.adapter_class
    env = {
        name: os.environ[name]
        for name in adapter.detection.locating_variables
        if name in os.environ
    }
    paths = filter(None, map(shutil.which, adapter.detection.programs))
    found = (
        ":".join(dict.fromkeys(os.path.dirname(os.path.abspath(path)) for path in paths)) or None
    )
    return cluster.model_copy(update={"bin": cluster.bin or found, "env": env | cluster.env})
