"""Installs an app that is nowhere on a cluster into a virtualenv in the user's own space."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.utils.text import slugify

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.interactive.catalog.app_list import App
from jobs.software import catalog
from scheduler.app_host import installation
from scheduler.app_host.installation import Progress, Stage
from scheduler.model.errors import Refused


@dataclass(frozen=True)
class Installation:
    directory: str
    progress: Progress


def start(user: User, cluster: Cluster, app: App) -> None:
    connection = connections.connect(cluster.id, user)
    installation.start(connection.transport.run, _directory(connection, app), app.declared.install)


def read(user: User, cluster: Cluster, app: App) -> Installation:
    connection = connections.connect(cluster.id, user)
    directory = _directory(connection, app)
    progress = installation.progress(connection.transport.run, directory)
    found = catalog.found_on(user, cluster)
    is_listed = found and any(
        each.path == directory and app.declared.program in each.programs
        for each in found.environments
    )
    if progress.stage is Stage.DONE and found and not (is_listed or found.is_refreshing):
        catalog.refresh(user, cluster)
    return Installation(directory, progress)


def _directory(connection: Connection, app: App) -> str:
    if not app.declared.install:
        raise Refused(f"Jobdeck cannot install {app.name}.")
    name = slugify(app.id.rpartition(":")[2]) or "app"
    return f"{connection.jobs_directory()}/environments/{name}"
