"""Job templates: the built-in ones, the site's, and a user's own.

A template's id is its directory's name, and a site's template hides a built-in one of that name.
Users keep their own on a cluster, under `templates` in its jobs directory; those ids are
CLUSTER:NAME.
"""

import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.text import slugify

from jobs.clusters import connections, registry
from jobs.clusters.config import Cluster
from jobs.clusters.connections import Connection
from jobs.clusters.crowding import Crowded
from jobs.composer import directories, editing, manifests, starters
from jobs.composer.forms import OptionFields
from jobs.composer.manifests import Manifest
from jobs.composer.models import Job
from jobs.pages import names
from scheduler.adapters.declarations import Feature
from scheduler.errors import ClusterError, NotFound, Refused
from scheduler.requests import Starter
from scheduler.transports.files import Files, Kind
from scheduler.transports.local_files import LocalFiles
from scheduler.workspace.folder import Folder, normalize, renamed

BUILT_IN_DIR = Path(__file__).parent / "builtin"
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
# How long the gallery waits for a cluster before it goes on without that cluster's templates.
PATIENCE_SECONDS = 4
READERS = 4  # half of an SSH connection's channels


class Origin(StrEnum):
    OWN = "own"
    SITE = "site"
    BUILT_IN = "built-in"


@dataclass(frozen=True)
class Template:
    id: str
    origin: Origin
    folder: Folder
    manifest: Manifest = field(default_factory=Manifest)  # with the name and script filled in
    problem: str = ""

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
    unread: list[Cluster]  # those on which the user's own could not be looked for


def available_to(user: User) -> Catalog:
    own = _own_catalog(user)
    shared = {
        name: _read(shelf, name, origin)
        for origin, shelf in reversed(_shared_shelves())
        for name in _names_on(shelf)
    }
    return Catalog(sorted([*own.templates, *shared.values()], key=_gallery_order), own.unread)


def _own_catalog(user: User) -> Catalog:
    """All clusters are asked at once, so that a silent one holds up no other."""
    reached, unread = [], []
    for cluster in registry.usable_by(user):
        try:
            reached.append(connections.connect(cluster.id, user))
        except Crowded:
            unread.append(cluster)
    lookers = ThreadPoolExecutor(len(reached) or 1)
    looks = [lookers.submit(_look_at_own_shelf, connection) for connection in reached]
    lookers.shutdown(wait=False)
    wait(looks, PATIENCE_SECONDS)

    shelves: dict[tuple[Files, str], list[Template]] = {}  # clusters can share a home directory
    for connection, look in zip(reached, looks, strict=True):
        try:
            shelf, found = look.result(timeout=0)
            if (shelf.files, shelf.root) not in shelves:
                read = partial(_read, shelf, origin=Origin.OWN, prefix=f"{connection.cluster.id}:")
                with ThreadPoolExecutor(READERS) as readers:
                    shelves[shelf.files, shelf.root] = list(readers.map(read, found))
        except (ClusterError, TimeoutError):
            unread.append(connection.cluster)
    return Catalog([template for each in shelves.values() for template in each], unread)


def _look_at_own_shelf(connection: Connection) -> tuple[Folder, list[str]]:
    shelf = _own_shelf(connection)
    return shelf, _names_on(shelf)


def get(template_id: str, user: User) -> Template:
    name = names.native(template_id)
    for origin, shelf in _shared_shelves():
        if name in _names_on(shelf):
            return _read(shelf, name, origin)
    cluster_id, _, name = name.partition(":")
    if name and registry.find(cluster_id):
        shelf = _own_shelf(connections.connect(cluster_id, user))
        if name in _names_on(shelf):
            return _read(shelf, name, Origin.OWN, prefix=f"{cluster_id}:")
    raise NotFound(f"There is no template “{template_id}”.")


def get_own(template_id: str, user: User) -> Template:
    template = get(template_id, user)
    if template.origin is not Origin.OWN:
        raise Refused("Only your own templates can be changed. Save a job as a template first.")
    return template


def save_job(job: Job, *, name: str, notes: str) -> str:
    """Make a template of the job's files and options. Returns its id."""
    source, entries = directories.plan_copy_without_logs(job)
    entries = [entry for entry in entries if entry.name not in manifests.FILE_NAMES]
    manifest = {
        "name": name,
        "notes": notes,
        "script": job.script,
        "requires": [feature.value for feature in _features_used_by(job)],
        "options": OptionFields.as_typed(job.options),
    }
    shelf = _own_shelf(connections.connect(job.cluster, job.owner))
    label = f"{slugify(name)[:40] or 'template'}-{secrets.token_hex(2)}"
    target = Folder(shelf.files, f"{shelf.root}/{label}")
    with directories.new_copy(target, source, entries):
        manifests.rewrite(target, manifest)
    return f"{job.cluster}:{label}"


def _features_used_by(job: Job) -> Iterator[Feature]:
    asked = editing.preview(job).reading.asked
    if job.options.array or asked.array:
        yield Feature.ARRAYS
    if (job.options.nodes or asked.nodes or 1) > 1:
        yield Feature.MULTI_NODE


def follow_rename(template: Template, path: str, new_path: str) -> None:
    if script := renamed(names.native(template.manifest.script), path, new_path):
        manifests.rewrite(template.folder, {"script": names.portable(script)})


def delete(template: Template, user: User) -> None:
    directories.refuse_if_in_use(names.readable(template.folder.root), user)
    template.folder.files.remove(template.folder.root)


def script_candidates(file_names: Iterable[str]) -> list[str]:
    ordered = sorted(name for name in file_names if not name.startswith("."))  # macOS's ._job.sh
    return [name for suffix in SCRIPT_SUFFIXES for name in ordered if name.endswith(suffix)]


def _shared_shelves() -> list[tuple[Origin, Folder]]:
    places = [(Origin.SITE, settings.SITE_TEMPLATES_DIR), (Origin.BUILT_IN, BUILT_IN_DIR)]
    return [(origin, Folder(LocalFiles(), str(place))) for origin, place in places if place]


def _own_shelf(connection: Connection) -> Folder:
    return connection.folder(f"{connection.jobs_directory()}/templates")


def _names_on(shelf: Folder) -> list[str]:
    try:
        entries = shelf.list()
    except NotFound:
        return []
    folders = (entry.name for entry in entries if entry.kind in (Kind.DIRECTORY, Kind.LINK))
    return [name for name in folders if not name.startswith(".")]


def _read(shelf: Folder, name: str, origin: Origin, prefix: str = "") -> Template:
    folder = Folder(shelf.files, f"{shelf.root}/{name}")
    manifest, problem = Manifest(), ""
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
    manifest = replace(manifest, name=manifest.name or names.readable(name))
    return Template(prefix + names.portable(name), origin, folder, manifest, problem)


def _gallery_order(template: Template) -> tuple[int, bool, str]:
    return (
        list(Origin).index(template.origin),
        template.id != "hello",
        template.manifest.name.lower(),
    )
