"""Lists the templates, apps and places that a user can go to.

Some of them are kept on clusters, for which a search must not wait. So `read_clusters` reads those
each time the search is opened, and searches use what it last stored.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from django.contrib.auth.models import User
from django.core.cache import cache
from django.urls import reverse

from jobs.active.access.viewer import Viewer
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.job_templates import catalog
from jobs.composer.job_templates.catalog import Template
from jobs.composer.jobs import creation
from jobs.files import workspaces
from jobs.files.models import Favourite
from jobs.files.views.places import places_in
from jobs.home.search.results import Result
from jobs.interactive import addresses
from jobs.interactive import selectors as app_sessions
from jobs.interactive.catalog import app_list
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError

KEPT_SECONDS = 3600


@dataclass
class Sources:
    templates: list[Result] = field(default_factory=list)
    apps: list[Result] = field(default_factory=list)
    places: list[Result] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # Each names what could not be read.


def of_user(viewer: Viewer) -> Sources:
    """Return what was last read on the user's clusters, and what the portal itself has now."""
    if not viewer.clusters:
        return Sources()
    found: Sources = cache.get(_key(viewer)) or Sources()
    offered = catalog.on_this_machine()
    _add(found, viewer, [*offered, *app_list.built_in_beside(offered)])
    for each in Favourite.objects.filter(owner=viewer.user, cluster__in=viewer.clusters):
        found.places.append(_place(viewer.clusters[each.cluster], str(each), each.path, "star"))
    return found


def read_clusters(viewer: Viewer) -> None:
    """Read the user's own and shared templates and apps, and their places. This may be slow."""
    reachable = [each for each in viewer.clusters.values() if viewer.statuses[each.id].reachable]
    kept = catalog.on_clusters(viewer.user, reachable)
    found = Sources(unread=kept.unread)
    found.unread += [
        f"Your templates and places on {each.title} cannot be read just now."
        for each in viewer.clusters.values()
        if each not in reachable
    ]
    _add(found, viewer, kept.templates)
    cache.set(_key(viewer), found, KEPT_SECONDS)  # A place's file system may hang.
    for cluster in reachable:
        found.places += _named_places(viewer.user, cluster)
    cache.set(_key(viewer), found, KEPT_SECONDS)


def running_apps(viewer: Viewer) -> list[Result]:
    return [
        Result(
            each.job.name,
            each.get_absolute_url(),
            "play-circle",
            f"Your session on {each.job.cluster_title}",
        )
        for each in app_sessions.active_among(app_sessions.sessions_of(viewer.user))
        if not each.is_over
    ]


def typed_path(viewer: Viewer, text: str) -> list[Result]:
    if not (text.startswith(("/", "~/")) or text == "~"):
        return []
    return [
        Result(text, _files_address(each, text), "folder-open", f"Open in Files on {each.title}")
        for each in viewer.clusters.values()
    ]


def _key(viewer: Viewer) -> str:
    """What was read for other clusters or another account is never used."""
    accounts = ",".join(
        f"{each}={getattr(viewer.identities.get(each), 'name', '')}" for each in viewer.clusters
    )
    return f"search:{viewer.user.pk}:{hashlib.sha256(accounts.encode()).hexdigest()}"


def _add(found: Sources, viewer: Viewer, templates: Iterable[Template]) -> None:
    if not viewer.clusters:
        return
    usual = creation.default_cluster(viewer.user)
    for template in templates:
        cluster = next(filter(template.suits, [usual, *viewer.clusters.values()]), None)
        if cluster and not template.is_app:
            query = {"template": template.id, "cluster": cluster.id}
            address = reverse("composer:new", query=query)
            found.templates.append(_of_template(template, address, "document-text"))
        elif cluster and addresses.is_set_up():
            address = reverse("interactive:form", args=[cluster.id, template.id])
            found.apps.append(_of_template(template, address, "window"))


def _of_template(template: Template, address: str, icon: str) -> Result:
    manifest = template.manifest
    keywords = " ".join([template.id.rpartition(":")[2], manifest.notes, *manifest.categories])
    return Result(manifest.name, address, icon, template.origin.capitalize(), keywords)


def _named_places(user: User, cluster: Cluster) -> Iterator[Result]:
    with suppress(ClusterError):
        for each in places_in(workspaces.of_cluster(user, cluster.id)):
            yield _place(cluster, non_utf8.readable(each.label), each.path, "circle-stack")


def _place(cluster: Cluster, label: str, path: str, icon: str) -> Result:
    shown = non_utf8.readable(path)
    return Result(label, _files_address(cluster, path), icon, f"{shown} on {cluster.title}", shown)


def _files_address(cluster: Cluster, path: str) -> str:
    return reverse("files:browse", args=[cluster.id], query={"path": non_utf8.portable(path)})
