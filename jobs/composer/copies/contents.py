"""Lists the files for a copy or for a template, with the reason for leaving some of them out."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

from django.conf import settings

from jobs.clusters.connecting import connections
from jobs.composer.files import directories, own_folders
from jobs.composer.job_templates import manifests
from jobs.composer.models import Job
from scheduler.model.errors import Refused, TooLarge
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace import copying, secret_files
from scheduler.workspace.copy_links import adjust_links
from scheduler.workspace.folder import Folder
from scheduler.workspace.git_ignore import GitIgnore, parents_of

READ_BY_OTHERS = 0o044
ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class ExclusionReason(StrEnum):
    SECRET_NAME = "Its name suggests passwords or keys"
    SECRET_TEXT = "Seems to hold a key, token or password"
    PRIVATE = "Only its owner can read it"
    REPOSITORY = "Git's history"
    ENVIRONMENT = "A Python or conda environment"
    IGNORED = "Ignored by git"


@dataclass(frozen=True)
class Item:
    """A file or folder. Nothing is listed below a folder that has a reason to be left out."""

    entry: FileInfo
    reason: ExclusionReason | None = None
    # Whether it is the script, or a folder or link that leads to the script.
    is_required: bool = False

    @property
    def is_kept(self) -> bool:
        return self.is_required or self.reason is None


class Contents:
    """A directory's files as they are now. Of these, a job's copy leaves out only environments."""

    subject = "The copy"  # This names what is made, in a refusal.
    too_many_files = "the most that are copied."

    def __init__(
        self,
        folder: Folder,
        needed: Sequence[str],
        is_output: Callable[[FileInfo], bool],
        *,
        is_same_machine: bool,
    ) -> None:
        """`needed` are the files that cannot be left out, beginning with the script."""
        self.folder, self._is_output = folder, is_output
        self._required = {each for path in needed for each in self._paths_to(path)}
        found = self._walk()
        self._add_content_of_links(found, needed, is_same_machine)
        self.items = [found[name] for name in sorted(found)]  # A folder sorts before its files.

    def below(self, item: Item, most: int = copying.MAX_FILES) -> list[FileInfo] | None:
        """Return everything in a folder that is left out, or None if it has over `most` entries."""
        name = item.entry.name
        with closing(self.folder.subfolder(name).walk()) as walk:
            entries = list(islice(walk, most + 1))
        if len(entries) > most:
            return None
        named = (replace(each, name=f"{name}/{each.name}") for each in entries)
        return [each for each in named if self._may_be_saved(each)]

    def secrets_among(self, folder: Item, entries: Sequence[FileInfo]) -> set[str]:
        """Return what stays out of a folder that was left out, even if the user ticks it."""
        return set()

    def _may_be_saved(self, entry: FileInfo) -> bool:
        return not (entry.kind is Kind.OTHER or self._is_output(entry))

    def _ignored(self, level: Sequence[FileInfo]) -> set[str]:
        return set()

    def _reason_for(self, entry: FileInfo, is_ignored: bool) -> ExclusionReason | None:
        return None

    def _item(self, entry: FileInfo, found: dict[str, Item], is_ignored: bool) -> Item:
        """Decide whether an entry is left out, and why.

        An excluded folder that leads to the script passes its reason on to everything else in it.
        """
        parent = found.get(posixpath.dirname(entry.name))
        reason = self._reason_for(entry, is_ignored) or (parent.reason if parent else None)
        return Item(entry, reason, entry.name in self._required)

    def _paths_to(self, script: str) -> set[str]:
        paths = [script] if script else []
        with suppress(Refused):  # A script that is a link may lead to another of the job's files.
            place = self.folder.locate(script)
            paths.append(place.removeprefix(self.folder.real_root).lstrip("/"))
        return {each for path in paths for each in (path, *parents_of(path)) if each}

    def _walk(self) -> dict[str, Item]:
        """List the directory one level at a time, so that no excluded folder has to be walked."""
        folders = [""]
        found: dict[str, Item] = {}
        while folders:
            with closing(self.folder.list_each(folders)) as listing:
                allowed = copying.MAX_FILES - len(found)
                level = list(islice(filter(self._may_be_saved, listing), allowed + 1))
            if len(level) > allowed:
                raise TooLarge(
                    f"{self.folder.root} holds more than {copying.MAX_FILES:,} files, "
                    f"{self.too_many_files}"
                )
            level = self._without_environments(level, found)
            ignored = self._ignored(level)
            for entry in level:
                found[entry.name] = self._item(entry, found, entry.name in ignored)
            folders = [each.name for each in level if _is_kept_folder(found[each.name])]
        return found

    def _without_environments(
        self, level: Sequence[FileInfo], found: dict[str, Item]
    ) -> list[FileInfo]:
        """Exclude the folders that turn out to be environments, and drop their files from `level`.

        An environment is recognised by its contents, which are listed one level after its folder.
        """
        for entry in level:
            parent, name = posixpath.split(entry.name)
            if parent and name in ENVIRONMENT_MARKERS:
                found[parent] = replace(found[parent], reason=ExclusionReason.ENVIRONMENT)
        parents = (found.get(posixpath.dirname(entry.name)) for entry in level)
        pairs = zip(level, parents, strict=True)
        return [entry for entry, parent in pairs if parent is None or _is_kept_folder(parent)]

    def _add_content_of_links(
        self, found: dict[str, Item], scripts: Sequence[str], is_same_machine: bool
    ) -> None:
        """Add the content that a copy takes in place of links, judged like the job's own files."""
        kept = (each.entry for each in found.values() if each.is_kept)
        links = [entry for entry in kept if entry.kind is Kind.LINK]
        limit = settings.COPY_LIMIT_BYTES
        adjusted = adjust_links(
            self.folder, links, is_same_machine=is_same_machine, scripts=scripts, limit=limit
        )
        marked = (posixpath.split(entry.name) for entry in adjusted)
        environments = {parent for parent, name in marked if name in ENVIRONMENT_MARKERS}
        for entry in adjusted:
            folder = posixpath.dirname(entry.name)
            is_reached = not folder or (folder in found and _is_kept_folder(found[folder]))
            if is_reached and entry.kind is not Kind.OTHER:
                item = self._item(entry, found, is_ignored=False)
                is_environment = entry.name in environments
                found[entry.name] = (
                    replace(item, reason=ExclusionReason.ENVIRONMENT) if is_environment else item
                )


class JobContents(Contents):
    """A job's files for a template, which also leaves out secrets and what git ignores."""

    subject = "The template"
    too_many_files = (
        "the most that are saved. Name the folders to leave out in a file called .gitignore."
    )

    def __init__(self, job: Job, others: Sequence[Job] = (), *, is_same_machine: bool) -> None:
        """`others` are further jobs of the template that run in this directory, or below it."""
        self._run = connections.connect(job.cluster, job.owner).transport.run
        self.folder = directories.existing_folder_of(job)
        self._git = GitIgnore(self.folder, self._run)
        self._modes_are_meaningful = self._has_open_files()
        # A job's own paths begin with its prefix.
        prefixes = {
            each: f"{each.directory}/".removeprefix(f"{job.directory}/") for each in (job, *others)
        }
        filters = [(prefix, directories.output_filter(each)) for each, prefix in prefixes.items()]

        def is_output(entry: FileInfo) -> bool:
            # Each job takes the folders of the other jobs for output, with their uploads.
            agree = all if own_folders.PARENT in entry.name.split("/") else any
            return entry.name not in self.scripts and agree(
                is_own_output(replace(entry, name=entry.name.removeprefix(prefix)))
                for prefix, is_own_output in filters
                if entry.name.startswith(prefix)
            )

        self.scripts = [prefix + each.script_path for each, prefix in prefixes.items()]
        super().__init__(self.folder, self.scripts, is_output, is_same_machine=is_same_machine)

        kept = [each.entry for each in self.items if each.is_kept]
        small = (each.name for each in kept if _is_small_file(each))
        secrets = self._secret_texts([*filter(None, self.scripts), *small])
        self.items = [
            replace(each, reason=ExclusionReason.SECRET_TEXT)
            if each.entry.name in secrets
            else each
            for each in self.items
        ]
        self.scripts_with_secret = sorted(secrets.intersection(self.scripts))

    def secrets_among(self, folder: Item, entries: Sequence[FileInfo]) -> set[str]:
        """Return the secrets within a folder that was left out for another reason."""
        if folder.reason in (ExclusionReason.SECRET_NAME, ExclusionReason.PRIVATE):
            return set()
        found = self._secret_texts([each.name for each in entries if _is_small_file(each)])
        return found | {
            each.name
            for each in entries
            if _has_secret_name(each)
            or (self._is_private(each) and not self._is_private(folder.entry))
        }

    def _may_be_saved(self, entry: FileInfo) -> bool:
        return entry.name not in manifests.FILE_NAMES and super()._may_be_saved(entry)

    def _ignored(self, level: Sequence[FileInfo]) -> set[str]:
        return self._git.ignored(level)

    def _reason_for(self, entry: FileInfo, is_ignored: bool) -> ExclusionReason | None:
        if posixpath.basename(entry.name) == ".git":
            return ExclusionReason.REPOSITORY
        if _has_secret_name(entry):
            return ExclusionReason.SECRET_NAME
        if self._is_private(entry):
            return ExclusionReason.PRIVATE
        if entry.kind is not Kind.FILE and posixpath.basename(entry.name) == ".venv":
            return ExclusionReason.ENVIRONMENT
        return ExclusionReason.IGNORED if is_ignored else None

    def _has_open_files(self) -> bool:
        """Return whether others can read any of the job's files or its directory.

        Where everything is private, a private mode says nothing about a single file.
        """
        if not READ_BY_OTHERS & ~self.folder.files.umask():
            return False
        top = [self.folder.stat(""), *self.folder.list()]
        return any(each.mode & READ_BY_OTHERS for each in top if each.kind is not Kind.LINK)

    def _is_private(self, entry: FileInfo) -> bool:
        is_closed = entry.kind is not Kind.LINK and not entry.mode & READ_BY_OTHERS
        return is_closed and self._modes_are_meaningful

    def _secret_texts(self, names: Sequence[str]) -> set[str]:
        return secret_files.with_secret_text(self._run, self.folder.root, names)


def _is_kept_folder(item: Item) -> bool:
    return item.entry.kind is Kind.DIRECTORY and item.is_kept


def _is_small_file(entry: FileInfo) -> bool:
    return entry.kind is Kind.FILE and 0 < entry.size <= secret_files.SMALL_FILE_BYTES


def _has_secret_name(entry: FileInfo) -> bool:
    """Return whether the name suggests a secret.

    For content that is copied in place of a link, the name of the link's target counts too.
    """
    paths = [entry.name] if entry.kind is Kind.LINK else [entry.name, entry.link_target]
    return any(secret_files.has_secret_name(posixpath.basename(path)) for path in paths)
