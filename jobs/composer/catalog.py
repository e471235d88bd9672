"""The job templates that a user can choose from. A site's hides a built-in one of its name."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from django.contrib.auth.models import User

from jobs.clusters import connections, registry
from jobs.clusters.config import Cluster
from jobs.clusters.connections import Connection
from jobs.clusters.crowding import Crowded
from jobs.composer import manifests, shelves, starters
from jobs.composer.manifests import Manifest
from jobs.composer.models import SharedFolder
from jobs.composer.shelves import Origin, Shelf
from jobs.pages import names
from scheduler.errors import ClusterError, NotFound, Refused
from scheduler.requests import Starter
from scheduler.transports.files import Files, Kind
from scheduler.workspace.folder import Folder, normalize

SCRIPT_SUFFIXES = (
    ".pbs",
    ".sbatch",
    ".slurm",
    ".sub",
    ".submit",
    ".sge",
    ".lsf",
    ".bsub",
    ".ll",
    ".sh",
)
# How long the gallery waits for a shelf, or for the next of its templates, before it goes on.
PATIENCE_SECONDS = 4
READERS = 4  # half of an SSH connection's channels
SILENT = "Its files cannot be read just now. The file system that holds them may be hanging."


@dataclass(frozen=True)
class Template:
    id: str
    shelf: Shelf
    folder: Folder
    manifest: Manifest = field(default_factory=Manifest)  # with the name and script filled in
    problem: str = ""

    @property
    def origin(self) -> Origin:
        return self.shelf.origin

    @property
    def is_editable(self) -> bool:
        """In a shared folder, its permissions then decide."""
        return self.origin in (Origin.OWN, Origin.GROUP)

    def matches(self, words: str, category: str) -> bool:
        manifest = self.manifest
        parts = (self.id.rpartition(":")[2], manifest.name, manifest.notes, *manifest.categories)
        text = " ".join(parts).casefold()
        is_in_category = category.casefold() in ("", *map(str.casefold, manifest.categories))
        return is_in_category and all(word in text for word in words.casefold().split())

    def suits(self, cluster: Cluster) -> bool:
        """A `host` that names no cluster here, as in a folder from elsewhere, limits nothing."""
        host = self.manifest.host
        is_for_another = host != cluster.id and registry.find(host) is not None
        return not is_for_another and self.manifest.requires <= cluster.adapter_class.features

    def starter(self, cluster: Cluster) -> Starter:
        """The files that are written for the cluster's scheduler instead of copied."""
        if self.origin is Origin.BUILT_IN:
            return starters.written_for(cluster.adapter_class, self.folder)
        return Starter({}, self.manifest.script)


@dataclass(frozen=True)
class Catalog:
    templates: list[Template]
    unread: list[str]  # says which shelves could not be read


def available_to(user: User) -> Catalog:
    kept = _kept_on_clusters(user)
    offered = {
        name: _read(shelf, name)
        for shelf in reversed(shelves.on_this_machine())
        for name in shelf.names()
    }
    return Catalog(sorted([*kept.templates, *offered.values()], key=_gallery_order), kept.unread)


def _kept_on_clusters(user: User) -> Catalog:
    """All shelves are looked at together, so that a silent one holds up no other."""
    places: list[tuple[Connection, SharedFolder | None]] = []
    unread, shared_folders = [], shelves.shared_folders(user)
    for cluster in registry.usable_by(user):
        own_and_shared = [None, *(each for each in shared_folders if each.cluster == cluster.id)]
        try:
            connection = connections.connect(cluster.id, user)
            places += [(connection, each) for each in own_and_shared]
        except Crowded as problem:
            unread += [_why_unread(cluster, each, problem) for each in own_and_shared]
    lookers = ThreadPoolExecutor(len(places) or 1)
    looks = [lookers.submit(_look_at, *place) for place in places]
    lookers.shutdown(wait=False)
    wait(looks, PATIENCE_SECONDS)

    read: dict[tuple[Files, str], list[Template]] = {}  # clusters can share a home directory
    for (connection, shared), look in zip(places, looks, strict=True):
        try:
            shelf, found = look.result(timeout=0)
            if (place := (shelf.folder.files, shelf.folder.root)) not in read:
                read[place] = _read_all(shelf, found)
        except (ClusterError, TimeoutError) as problem:
            unread.append(_why_unread(connection.cluster, shared, problem))
    return Catalog([template for each in read.values() for template in each], unread)


def _look_at(connection: Connection, shared: SharedFolder | None) -> tuple[Shelf, list[str]]:
    shelf = shelves.on_cluster(connection, shared)
    return shelf, shelf.names()


def _read_all(shelf: Shelf, found: list[str]) -> list[Template]:
    """A template may be a link into a file system that hangs."""
    readers = ThreadPoolExecutor(READERS)
    readings = [readers.submit(_read, shelf, name) for name in found]
    waiting = set(readings)
    while waiting and (done := wait(waiting, PATIENCE_SECONDS, FIRST_COMPLETED).done):
        waiting -= done
    readers.shutdown(wait=False, cancel_futures=True)
    return [
        replace(_unread(shelf, name), problem=SILENT) if reading in waiting else reading.result()
        for name, reading in zip(found, readings, strict=True)
    ]


def _why_unread(cluster: Cluster, shared: SharedFolder | None, problem: Exception) -> str:
    if shared is None:
        return f"Your templates on {cluster.title} cannot be read just now."
    reason = names.readable(str(problem)) or "It does not answer."
    return f"The shared folder {shared.path} on {cluster.title} cannot be read. {reason}"


def get(template_id: str, user: User) -> Template:
    name = names.native(template_id)
    for each in shelves.on_this_machine():
        if name in each.names():
            return _read(each, name)
    shelf_id, _, name = name.partition(":")
    if name and (shelf := shelves.find(shelf_id, user)) and name in shelf.names():
        return _read(shelf, name)
    raise NotFound(f"There is no template “{template_id}”.")


def script_candidates(file_names: Iterable[str]) -> list[str]:
    ordered = sorted(name for name in file_names if not name.startswith("."))  # macOS's ._job.sh
    exact = [name for end in SCRIPT_SUFFIXES for name in ordered if name.endswith(end)]
    any_case = (name for end in SCRIPT_SUFFIXES for name in ordered if name.lower().endswith(end))
    return exact or list(any_case)


def _unread(shelf: Shelf, name: str) -> Template:
    folder = shelf.folder.subfolder(name)
    manifest = Manifest(name=names.readable(name))
    return Template(shelf.prefix + names.portable(name), shelf, folder, manifest)


def _read(shelf: Shelf, name: str) -> Template:
    bare = _unread(shelf, name)
    folder, manifest, problem = bare.folder, bare.manifest, ""
    try:
        files = [entry.name for entry in folder.list() if entry.kind is not Kind.DIRECTORY]
        if found := [each for each in manifests.FILE_NAMES if each in files]:
            manifest = manifests.read(folder, found[0])
        named = normalize(names.native(manifest.script))
        script = named or next(iter(script_candidates(files)), "")
        manifest = replace(manifest, script=names.portable(script))
        if script and script not in files and not folder.exists(script):
            raise Refused(f"Its script, {script}, is missing.")
    except Refused as broken:
        problem = names.readable(str(broken))
    manifest = replace(manifest, name=manifest.name or bare.manifest.name)
    return replace(bare, manifest=manifest, problem=problem)


def _gallery_order(template: Template) -> tuple[int, str, bool, str]:
    return (
        list(Origin).index(template.origin),
        template.shelf.folder.root if template.origin is Origin.GROUP else "",
        template.id != "hello",
        template.manifest.name.lower(),
    )
