"""Lists and reads the templates that a user can choose from.

A site's template hides a built-in template of the same name.
"""

import posixpath
import re
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.text import slugify

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.connecting.thread_limits import TooManyRequests
from jobs.composer.files import script_names
from jobs.composer.job_templates import builtin_scripts, manifests, steps, template_sources
from jobs.composer.job_templates.manifests import Manifest, StartIn
from jobs.composer.job_templates.steps import Step
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.models import SharedFolder
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError, NotFound, Refused
from scheduler.model.requests import JobOptions, Starter
from scheduler.transports.files import Files, Kind
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text_files import read_job_script

# The directory of a template that was imported from OnDemand ends in this.
IMPORTED_SUFFIX = "-ondemand"
SCRIPT_LIMIT_BYTES = 256 * 1024
# The gallery waits this long for a template source, or for the next of its templates, and then goes
# on without it.
TIMEOUT_SECONDS = 4
READER_THREADS = 4  # This uses half of an SSH connection's channels.
TIMED_OUT = "Its files cannot be read just now. The file system that holds them may be hanging."


@dataclass(frozen=True)
class Template:
    id: str
    source: TemplateSource
    folder: Folder
    # Its name and script are filled in even if the file gives none.
    manifest: Manifest = field(default_factory=Manifest)
    problem: str = ""
    # If the manifest names no script, these are the candidates that were not chosen.
    other_scripts: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()  # A template that has steps makes a chain of jobs.

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @property
    def is_app(self) -> bool:
        return self.manifest.app is not None

    @property
    def is_editable(self) -> bool:
        """Whether the user may try to edit it. In a shared folder, file permissions then decide."""
        return self.origin in (Origin.OWN, Origin.GROUP)

    @property
    def is_for_everyone(self) -> bool:
        """Whether the portal offers it to every user, even from a private directory."""
        return self.origin is Origin.BUILT_IN or (
            self.origin is Origin.SITE and bool(settings.SITE)
        )

    @property
    def is_imported(self) -> bool:
        return self.folder.root.endswith(IMPORTED_SUFFIX)

    @property
    def starts_beside_script(self) -> bool:
        """Whether the job starts in its script's directory, as in OnDemand, and not in its own."""
        manifest = self.manifest
        if "/" not in manifest.script or manifest.parameters:
            return False
        if manifest.start_in:
            return manifest.start_in is StartIn.SCRIPT
        return self.is_imported or self._looks_written_for_ondemand

    @property
    def _looks_written_for_ondemand(self) -> bool:
        manifest = self.manifest
        if manifest.requires or manifest.options != JobOptions():
            return False
        if manifest.host:  # OnDemand always writes a host, and Save as Template never does.
            return True
        saved_as = rf"{slugify(manifest.name)[:40] or 'template'}-[0-9a-f]{{4}}"
        was_saved_here = re.fullmatch(saved_as, posixpath.basename(self.folder.root))
        return self.origin is Origin.SITE and not was_saved_here

    @property
    def remarks(self) -> list[str]:
        """The sentences that say what Jobdeck has ignored or assumed in a template that works."""
        if self.problem:
            return []
        script, unused = self.manifest.script, self.manifest.unused
        said = [
            f"The key “{each.name}” is ignored. If it is meant for Jobdeck, mend {each.problem}"
            for each in unused
        ]
        if script and steps.are_meant(self.manifest.steps):
            said.append("The key “steps” is ignored, because the manifest names a script.")
        if self.other_scripts:
            others = ", ".join(self.other_scripts[:5])
            said.append(f"No script is named, so {script} is submitted rather than {others}.")
        if "/" in script:
            beside = posixpath.dirname(script) if self.starts_beside_script else ""
            said.append(
                f"{script} starts in " + (f"{beside}/." if beside else "the job's directory.")
            )
        return list(map(non_utf8.readable, said))

    def folder_at(self, directory: str) -> Folder:
        """Return one of the template's directories, and refuse a link that leads out of it."""
        if not directory:
            return self.folder
        place = self.folder.locate(directory)
        return self.folder.subfolder(posixpath.relpath(place, self.folder.real_root))

    def of_step(self, step: Step) -> "Template":
        """Return a step as the template of one job."""
        return Template(self.id, self.source, self.folder_at(step.directory), step.manifest)

    def matches(self, words: str, category: str) -> bool:
        manifest = self.manifest
        parts = (self.id.rpartition(":")[2], manifest.name, manifest.notes, *manifest.categories)
        text = " ".join(parts).casefold()
        is_in_category = category.casefold() in ("", *map(str.casefold, manifest.categories))
        return is_in_category and all(word in text for word in words.casefold().split())

    def suits(self, cluster: Cluster) -> bool:
        """Return whether the template can be used on the cluster.

        A `host` that names no cluster of this portal is ignored, because the template may have come
        from elsewhere.
        """
        host = self.manifest.host
        is_for_another = host not in ("", cluster.id) and registry.find(host) is not None
        kinds = {after for step in self.steps for after in step.after.values()}
        return (
            not is_for_another
            and self.manifest.requires <= cluster.adapter_class.features()
            and kinds.issubset(cluster.adapter_class.dependency_rules.kinds)
        )

    def starter(self, cluster: Cluster) -> Starter:
        """Return the files that are generated for the cluster's scheduler instead of copied."""
        if self.origin is Origin.BUILT_IN and self.manifest.script == builtin_scripts.BODY:
            return builtin_scripts.written_for(cluster.adapter_class, self.folder)
        return Starter({}, self.manifest.script)


@dataclass(frozen=True)
class Catalog:
    templates: list[Template]
    unread: list[str]  # Each message names a template source that could not be read.


def available_to(user: User, *, apps: bool = False) -> Catalog:
    """Return the templates of jobs, or with `apps` those of the user's and the site's apps."""
    kept = on_clusters(user, registry.usable_by(user))
    wanted = (each for each in (*kept.templates, *on_this_machine()) if each.is_app == apps)
    return Catalog(sorted(wanted, key=_gallery_order), kept.unread)


def on_this_machine() -> list[Template]:
    """Return the built-in templates of jobs, and the site's templates of jobs and apps."""
    offered = {
        name: read_template(source, name)
        for source in reversed(template_sources.on_this_machine())
        for name in source.names()
    }
    return list(offered.values())


def on_clusters(user: User, clusters: Iterable[Cluster]) -> Catalog:
    """Return the user's own and shared templates on the clusters.

    The sources are listed in parallel, so that one that does not answer holds up no other.
    """
    places: list[tuple[Connection, SharedFolder | None]] = []
    unread, shared_folders = [], template_sources.shared_folders(user)
    for cluster in clusters:
        own_and_shared = [None, *(each for each in shared_folders if each.cluster == cluster.id)]
        try:
            connection = connections.connect(cluster.id, user)
            places += [(connection, each) for each in own_and_shared]
        except TooManyRequests as problem:
            unread += [_why_unread(cluster, each, problem) for each in own_and_shared]
    executor = ThreadPoolExecutor(len(places) or 1)
    listings = [executor.submit(_list_source, *place) for place in places]
    executor.shutdown(wait=False)
    wait(listings, TIMEOUT_SECONDS)

    # A folder is read only once, because clusters can share a home directory.
    read: dict[tuple[Files, str], list[Template]] = {}
    for (connection, shared), listing in zip(places, listings, strict=True):
        try:
            source, found = listing.result(timeout=0)
            if (place := (source.folder.files, source.folder.root)) not in read:
                read[place] = _read_all(source, found)
        except (ClusterError, TimeoutError) as problem:
            unread.append(_why_unread(connection.cluster, shared, problem))
    return Catalog([template for each in read.values() for template in each], unread)


def _list_source(
    connection: Connection, shared: SharedFolder | None
) -> tuple[TemplateSource, list[str]]:
    source = template_sources.on_cluster(connection, shared)
    return source, source.names()


def _read_all(source: TemplateSource, found: list[str]) -> list[Template]:
    """Read a source's templates in threads, and mark those that time out.

    A template may be a link into a file system that hangs.
    """
    readers = ThreadPoolExecutor(READER_THREADS)
    readings = [readers.submit(read_template, source, name) for name in found]
    waiting = set(readings)
    while waiting and (done := wait(waiting, TIMEOUT_SECONDS, FIRST_COMPLETED).done):
        waiting -= done
    readers.shutdown(wait=False, cancel_futures=True)
    return [
        replace(_bare_template(source, name), problem=TIMED_OUT)
        if reading in waiting
        else reading.result()
        for name, reading in zip(found, readings, strict=True)
    ]


def _why_unread(cluster: Cluster, shared: SharedFolder | None, problem: Exception) -> str:
    if shared is None:
        return f"Your templates on {cluster.title} cannot be read just now."
    reason = non_utf8.readable(str(problem)) or "It does not answer."
    return f"The shared folder {shared.path} on {cluster.title} cannot be read. {reason}"


def get(template_id: str, user: User) -> Template:
    name = non_utf8.native(template_id)
    for each in template_sources.on_this_machine():
        if name in each.names():
            return read_template(each, name)
    source_id, _, name = name.partition(":")
    if name and (source := template_sources.find(source_id, user)) and name in source.names():
        return read_template(source, name)
    raise NotFound(f"There is no template “{template_id}”.")


def _bare_template(source: TemplateSource, name: str) -> Template:
    folder = source.folder.subfolder(name)
    manifest = Manifest(name=non_utf8.readable(name))
    return Template(source.prefix + non_utf8.portable(name), source, folder, manifest)


def read_template(source: TemplateSource, name: str) -> Template:
    bare = _bare_template(source, name)
    folder, manifest, problem = bare.folder, bare.manifest, ""
    others: list[str] = []
    chain: tuple[Step, ...] = ()
    try:
        files = [entry.name for entry in folder.list() if entry.kind is not Kind.DIRECTORY]
        if found := [each for each in manifests.FILE_NAMES if each in files]:
            manifest = manifests.read(folder, found[0])
        script = normalize(non_utf8.native(manifest.script))
        if not script and steps.are_meant(manifest.steps):
            chain = _read_steps(folder, manifest, found[0])
        elif not script:
            script, *others = script_names.in_template(sorted(files)) or [""]
        manifest = replace(manifest, script=non_utf8.portable(script))
        if script and script not in files and not folder.exists(script):
            raise Refused(f"Its script, {script}, is missing.")
        _refuse_mistakes(replace(bare, manifest=manifest))
    except Refused as broken:
        problem = non_utf8.readable(str(broken))
    manifest = replace(manifest, name=manifest.name or bare.manifest.name)
    return replace(
        bare, manifest=manifest, problem=problem, other_scripts=tuple(others), steps=chain
    )


def _read_steps(folder: Folder, manifest: Manifest, file_name: str) -> tuple[Step, ...]:
    if manifest.parameters or manifest.options != JobOptions():
        raise Refused(f"{file_name}: put options and parameters under the step that they are for.")
    chain = steps.read(manifest.steps, f"{file_name}: steps")
    # One request looks for all the scripts, because the gallery reads every template.
    present = folder.files.permissions([folder.absolute(step.script_path) for step in chain])
    for step in chain:
        if folder.absolute(step.script_path) not in present:
            raise Refused(f"The script of the step “{step.key}”, {step.script_path}, is missing.")
    return chain


def _refuse_mistakes(template: Template) -> None:
    """Refuse a template with an unused key that looks like a mistake or that its script needs.

    An imported template worked without such keys, so how they look does not count against it.
    """
    unused, script = template.manifest.unused, ""
    if template.manifest.script and any(each.variables for each in unused):
        with suppress(Refused):
            path = non_utf8.native(template.manifest.script)
            script = read_job_script(template.folder, path, SCRIPT_LIMIT_BYTES).text
    for each in unused:
        if (each.looks_like_a_mistake and not template.is_imported) or each.is_needed_by(script):
            raise Refused(each.problem)


def _gallery_order(template: Template) -> tuple[int, str, bool, str]:
    return (
        list(Origin).index(template.origin),
        template.source.folder.root if template.origin is Origin.GROUP else "",
        template.id != "hello",
        template.manifest.name.lower(),
    )
