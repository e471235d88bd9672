"""Which clusters there are, and which of them a user may use."""

import os
import shutil
from functools import cache

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config import Cluster, read_config
from scheduler.adapters import ADAPTERS
from scheduler.errors import NotFound

LOCAL = Cluster(id="local", title="This machine", scheduler="local")


@cache
def configured() -> tuple[Cluster, ...]:
    clusters = read_config(settings.CONFIG_FILE) if settings.CONFIG_FILE else (LOCAL, *_detected())
    return tuple(_located(cluster) for cluster in clusters)


def everything() -> tuple[Cluster, ...]:
    return configured()


def find(cluster_id: str) -> Cluster | None:
    return next((cluster for cluster in everything() if cluster.id == cluster_id), None)


def title_of(cluster_id: str) -> str:
    """Old jobs may name a cluster that is no longer there."""
    cluster = find(cluster_id)
    return cluster.title if cluster else cluster_id


def usable_by(user: User) -> tuple[Cluster, ...]:
    return everything()


def get(cluster_id: str, user: User) -> Cluster:
    for cluster in usable_by(user):
        if cluster.id == cluster_id:
            return cluster
    raise NotFound(f"There is no cluster “{cluster_id}” that you can use.")


def _detected() -> list[Cluster]:
    return [
        Cluster(id=name, title=adapter.title, scheduler=name)
        for name, adapter in ADAPTERS.items()
        if adapter.programs and all(map(shutil.which, adapter.programs))
    ]


def _located(cluster: Cluster) -> Cluster:
    """Use the scheduler that the shell which started Jobdeck would, as after `module load`."""
    adapter = cluster.adapter_class
    env = {name: os.environ[name] for name in adapter.locating_variables if name in os.environ}
    program = shutil.which(adapter.programs[0]) if adapter.programs else None
    found = os.path.dirname(os.path.abspath(program)) if program else None
    return cluster.model_copy(update={"bin": cluster.bin or found, "env": env | cluster.env})
