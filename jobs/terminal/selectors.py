"""Finds a user's terminals, their jobs, and the clusters on which the user may open more."""

from contextlib import suppress

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.db.models import QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry
from jobs.active.models.entries import in_queue
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.terminal.models import Kind, Terminal
from scheduler.model.errors import NotFound


def clusters_of(user: User) -> list[Cluster]:
    return [cluster for cluster in registry.usable_by(user) if cluster.terminals]


def get_cluster(user: User, cluster_id: str) -> Cluster:
    cluster = registry.get(cluster_id, user)
    if not cluster.terminals:
        raise PermissionDenied(f"Terminals are turned off on {cluster.title}.")
    return cluster


def terminals_of(user: User) -> QuerySet[Terminal]:
    # A cluster that cannot confirm the user's access just now still has their terminals.
    clusters = [*registry.usable_by(user), *registry.unconfirmed_for(user)]
    allowed = [cluster.id for cluster in clusters if cluster.terminals]
    return user.terminals.filter(cluster__in=allowed, is_started=True, closed_at=None)


def get_terminal(user: User, terminal_id: int) -> Terminal:
    if terminal := terminals_of(user).filter(pk=terminal_id).first():
        return terminal
    raise NotFound("That terminal has been closed.")


def entry_of(terminal: Terminal, viewer: Viewer) -> QueueEntry | None:
    """Return the terminal's job. An interactive job is found by its name, and then remembered."""
    if terminal.kind == Kind.LOGIN:
        return None
    own = viewer.visible().filter(viewer.own(), cluster=terminal.cluster)
    if terminal.entry_key and (entry := own.filter(key=terminal.entry_key).first()):
        return entry
    if terminal.kind != Kind.INTERACTIVE:
        return None
    if entry := own.filter(in_queue(), name=terminal.job_name).order_by("key").first():
        with suppress(OperationalError):  # A full disk must not keep anyone from reading.
            Terminal.objects.filter(pk=terminal.pk).update(entry_key=entry.key)
    return entry
