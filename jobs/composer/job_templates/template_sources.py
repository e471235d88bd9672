"""The template sources, which are the directories that hold templates, and the templates' ids.

The id of a site's or a built-in template is the name of its directory. The id of a user's own
template is CLUSTER:NAME, and that of one in a shared folder is CLUSTER~FOLDER:NAME.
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
from jobs.pages import non_utf8
from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge
from scheduler.transports.files import Kind
from scheduler.workspace.folder import Folder, expand_home

BUILT_IN_DIR = Path(__file__).parent / "builtin"
# These are limited because every visit to the gallery reads all shared folders.
MAX_SHARED_FOLDERS = 10
MAX_TEMPLATES_IN_SHARED_FOLDER = 200


class Origin(StrEnum):
    OWN = "own"
    GROUP = "group"
    SITE = "site"
    BUILT_IN = "built-in"


@dataclass(frozen=True)
class TemplateSource:
    origin: Origin
    folder: Folder
    prefix: str = ""  # The ids of its templates start with this.
    cluster_id: str = ""  # This is empty for a source on the portal's own machine.

    def names(self) -> list[str]:
        try:
            entries = self.folder.list()
        except NotFound:
            if self.origin is Origin.GROUP:
                raise
            return []
        folders = (entry.name for entry in entries if entry.kind in (Kind.DIRECTORY, Kind.LINK))
        found = [name for name in folders if not name.startswith(".")]
        if self.origin is Origin.GROUP and len(found) > MAX_TEMPLATES_IN_SHARED_FOLDER:
            raise TooLarge(
                f"{self.folder.root} has {len(found):,} directories. "
                f"A shared folder holds at most {MAX_TEMPLATES_IN_SHARED_FOLDER} templates."
            )
        return found


def on_this_machine() -> list[TemplateSource]:
    """Return the site's templates, if there are any, and then the built-in ones."""
    files = connections.this_machine.files
    built_in = TemplateSource(Origin.BUILT_IN, Folder(files, str(BUILT_IN_DIR)))
    if not (place := settings.SITE_TEMPLATES_DIR):
        return [built_in]
    # A personal portal can read nothing that its user could not.
    folder = SiteTemplates(files, str(place)) if settings.SITE else Folder(files, str(place))
    return [TemplateSource(Origin.SITE, folder), built_in]


def on_cluster(connection: Connection, shared: SharedFolder | None = None) -> TemplateSource:
    """Return the user's own templates on the cluster, or the given shared folder."""
    if shared:
        return TemplateSource(
            Origin.GROUP, connection.folder(shared.path), f"{shared.source_id}:", shared.cluster
        )
    folder = connection.folder(f"{connection.jobs_directory()}/templates")
    return TemplateSource(Origin.OWN, folder, f"{connection.cluster.id}:", connection.cluster.id)


def find(source_id: str, user: User) -> TemplateSource | None:
    """Return the source whose id is `source_id`, the part of a template's id before the colon."""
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
    if place != non_utf8.readable(place):
        raise Refused(f"The name of {place} is not UTF-8. Rename it first.")
    if connection.files.stat(place).kind is not Kind.DIRECTORY:
        raise Refused(f"{place} is not a directory.")
    if any(map(connection.folder(place).exists, manifests.FILE_NAMES)):
        raise Refused(f"{place} is one template. Name the folder that holds it.")
    if place == on_cluster(connection).folder.root:
        raise Conflict(f"{place} holds your own templates, which the gallery shows already.")
    if len(shared_folders(user)) >= MAX_SHARED_FOLDERS:
        raise Conflict(f"You can have {MAX_SHARED_FOLDERS} shared folders. Remove one first.")
    TemplateSource(
        Origin.GROUP, connection.folder(place)
    ).names()  # This refuses a folder that the gallery could not read.
    return SharedFolder.objects.get_or_create(user=user, cluster=cluster_id, path=place)[0]
