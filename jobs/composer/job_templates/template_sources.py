"""The directories that hold templates, and the ids of what is on them.

A site's or a built-in template's id is its directory's name. One of the user's own is
CLUSTER:NAME, and one in a folder that a group shares is CLUSTER~FOLDER:NAME.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.job_templates import manifests
from jobs.composer.job_templates.site_templates import SiteTemplates
from jobs.composer.models import SharedFolder
from jobs.pages import names
from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge
from scheduler.transports.files import Kind
from scheduler.workspace.folder import Folder, expand_home

BUILT_IN_DIR = Path(__file__).parent / "builtin"
# Every visit to the gallery reads them all.
MOST_SHARED_FOLDERS = 10
MOST_IN_SHARED_FOLDER = 200


class Origin(StrEnum):
    OWN = "own"
    GROUP = "group"
    SITE = "site"
    BUILT_IN = "built-in"


@dataclass(frozen=True)
class TemplateSource:
    origin: Origin
    folder: Folder
    prefix: str = ""  # of its templates' ids
    cluster_id: str = ""  # empty on the portal's own machine

    def names(self) -> list[str]:
        try:
            entries = self.folder.list()
        except NotFound:
            if self.origin is Origin.GROUP:
                raise
            return []
        folders = (entry.name for entry in entries if entry.kind in (Kind.DIRECTORY, Kind.LINK))
        found = [name for name in folders if not name.startswith(".")]
        if self.origin is Origin.GROUP and len(found) > MOST_IN_SHARED_FOLDER:
            raise TooLarge(
                f"{self.folder.root} has {len(found):,} directories. "
                f"A shared folder holds at most {MOST_IN_SHARED_FOLDER} templates."
            )
        return found


def on_this_machine() -> list[TemplateSource]:
    files = connections.this_machine.files
    built_in = TemplateSource(Origin.BUILT_IN, Folder(files, str(BUILT_IN_DIR)))
    if not (place := settings.SITE_TEMPLATES_DIR):
        return [built_in]
    # A personal portal can read nothing that its user could not.
    folder = SiteTemplates(files, str(place)) if settings.SITE else Folder(files, str(place))
    return [TemplateSource(Origin.SITE, folder), built_in]


def on_cluster(connection: Connection, shared: SharedFolder | None = None) -> TemplateSource:
    """The user's own, or one that they share."""
    if shared:
        return TemplateSource(
            Origin.GROUP, connection.folder(shared.path), f"{shared.source_id}:", shared.cluster
        )
    folder = connection.folder(f"{connection.jobs_directory()}/templates")
    return TemplateSource(Origin.OWN, folder, f"{connection.cluster.id}:", connection.cluster.id)


def find(source_id: str, user: User) -> TemplateSource | None:
    """`shelf_id` is what an id has before its colon."""
    shared = next((each for each in shared_folders(user) if each.source_id == source_id), None)
    cluster_id = shared.cluster if shared else source_id
    if registry.find(cluster_id) is None:
        return None
    return on_cluster(connections.connect(cluster_id, user), shared)


def shared_folders(user: User) -> Sequence[SharedFolder]:
    usable = [cluster.id for cluster in registry.usable_by(user)]
    return list(SharedFolder.objects.filter(user=user, cluster__in=usable))


def add_shared_folder(user: User, cluster_id: str, path: str) -> SharedFolder:
    connection = connections.connect(cluster_id, user)
    place = expand_home(connection.files, path)
    if place != names.readable(place):
        raise Refused(f"The name of {place} is not UTF-8. Rename it first.")
    if connection.files.stat(place).kind is not Kind.DIRECTORY:
        raise Refused(f"{place} is not a directory.")
    if any(map(connection.folder(place).exists, manifests.FILE_NAMES)):
        raise Refused(f"{place} is one template. Name the folder that holds it.")
    if place == on_cluster(connection).folder.root:
        raise Conflict(f"{place} holds your own templates, which the gallery shows already.")
    if len(shared_folders(user)) >= MOST_SHARED_FOLDERS:
        raise Conflict(f"You can have {MOST_SHARED_FOLDERS} shared folders. Remove one first.")
    TemplateSource(
        Origin.GROUP, connection.folder(place)
    ).names()  # refuses what the gallery could not read
    return SharedFolder.objects.get_or_create(user=user, cluster=cluster_id, path=place)[0]
