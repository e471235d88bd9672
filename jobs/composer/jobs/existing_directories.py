"""Works out the directory, the script and the manifest that a typed path stands for."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from jobs.clusters.connecting.connections import Connection
from jobs.composer.copies.contents import Contents
from jobs.composer.dags import dag_files
from jobs.composer.files import found_scripts, own_folders
from jobs.composer.files.found_scripts import FoundScript, FoundScripts, ScriptKind
from jobs.composer.job_templates import manifests, project_manifests
from jobs.composer.job_templates.project_manifests import ProjectManifest
from jobs.pages import non_utf8
from scheduler.model.errors import Refused, TooLarge
from scheduler.transports.files import Kind
from scheduler.workspace import git_status
from scheduler.workspace.folder import Folder, expand_home, is_within, normalize

IN_PLACE_INSTEAD = "You can run it where it is instead."
MAX_PARENTS = 3  # Outside a repository, this many directories above a script are offered.


@dataclass(frozen=True)
class ExistingDirectory:
    """A directory that a job is to run in, or to be copied from. Parts are read on first use."""

    connection: Connection
    folder: Folder
    named_script: str = ""  # This is the script that the user has named or chosen, if any.
    is_path_a_script: bool = False

    @cached_property
    def found(self) -> FoundScripts:
        """The directory's scripts, led by the one that its manifest is for, or by its DAG."""
        found = found_scripts.in_directory(self.connection, self.folder.root)
        kinds = {non_utf8.native(each.path): each.kind for each in found.scripts}
        first = dag_files.outermost(
            self.connection, self.folder, (x for x in kinds if "/" not in x)
        )
        with suppress(Refused):  # A mistake in it is reported once a script has been chosen.
            manifest = project_manifests.in_folder(self.folder)
            first = (manifest and manifest.script) or first
        if not first:
            return found
        leader = FoundScript(non_utf8.portable(first), kinds.get(first, ScriptKind.PLAIN))
        return replace(found, scripts=list(dict.fromkeys([leader, *found.scripts])))

    @property
    def script(self) -> str:
        if self.named_script or not self.found.scripts:
            return self.named_script
        return non_utf8.native(self.found.scripts[0].path)

    @cached_property
    def manifest(self) -> ProjectManifest | None:
        return project_manifests.for_script(self.folder, self.script) if self.script else None

    @cached_property
    def parents(self) -> list[str]:
        """The directories in which a script that was named by its path can run, nearest first."""
        path = posixpath.join(self.folder.root, self.script)
        found = [path := posixpath.dirname(path)]
        home = expand_home(self.folder.files, "~")
        top = self._repository if not is_within(home, self._repository or "/") else ""
        while path != top and (top or len(found) <= MAX_PARENTS):
            if is_within(home, path := posixpath.dirname(path)):
                break
            found.append(path)
        return found

    @cached_property
    def project_root(self) -> str:
        """The likeliest of `parents`: the one that has a manifest, or the top of the repository."""
        for path in self.parents:
            if any(map(self.connection.folder(path).exists, manifests.FILE_NAMES)):
                return path
        return self._repository if self._repository in self.parents else self.parents[0]

    @cached_property
    def _repository(self) -> str:
        beside = posixpath.dirname(posixpath.join(self.folder.root, self.script))
        return git_status.repository_of(self.connection.transport.run, beside)

    def contents(self) -> Contents:
        """Return the files that a copy can take, which are not those of jobs that have run here."""
        self.refuse_to_copy_home()
        return Contents(
            self.folder,
            [self.script, self.manifest.path if self.manifest else ""],
            lambda entry: own_folders.holds_output(entry.name),
            is_same_machine=True,
        )

    def refuse_to_copy_home(self) -> None:
        if is_within(expand_home(self.folder.files, "~"), root := self.folder.root):
            raise TooLarge(
                f"{root} holds your whole home directory, which is not copied. {IN_PLACE_INSTEAD}"
            )

    def run_in(self, directory: str) -> "ExistingDirectory":
        """Return the same script, to run in another of the directories that hold it."""
        root = expand_home(self.connection.files, directory)
        path = posixpath.join(self.folder.root, self.script)
        if path == root or not is_within(path, root):
            raise Refused(f"{path} is not within {root}, so it cannot be that directory's script.")
        folder = _folder(self.connection, root)
        return replace(self, folder=folder, named_script=posixpath.relpath(path, root))


def find(
    connection: Connection, path: str, *, script: str = "", directory: str = ""
) -> ExistingDirectory:
    """Return what the path of a directory or of a script stands for.

    `script` chooses one within a directory. `directory` says where a script runs, if not beside it.
    """
    place = expand_home(connection.files, path)
    kind = connection.files.stat(place).kind
    if kind is Kind.DIRECTORY:
        if directory:
            raise Refused(f"{path} is a directory already, so no other can be given.")
        folder, script = _folder(connection, place), normalize(non_utf8.native(script))
        if script and folder.stat(script).kind is not Kind.FILE:
            raise Refused(f"{script} is not a file, so it cannot be the script.")
        return ExistingDirectory(connection, folder, script)
    if kind is not Kind.FILE:
        raise Refused(f"{path} is neither a directory nor a script.")
    if script:
        raise Refused(f"{path} is a script already, so no other can be given.")
    # A script that is a link runs beside the link, as it would from a shell.
    parent, name = posixpath.split(path.rstrip("/"))
    folder = _folder(connection, expand_home(connection.files, parent))
    beside = ExistingDirectory(connection, folder, name, is_path_a_script=True)
    return beside.run_in(directory) if directory else beside


def _folder(connection: Connection, root: str) -> Folder:
    if root != non_utf8.readable(root):
        raise Refused(f"The name of {root} is not UTF-8. Rename it first.")
    return connection.folder(root)
