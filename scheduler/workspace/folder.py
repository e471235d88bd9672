"""Holds `Folder`, which keeps every change to files inside one directory.

A link may lead out of the directory to a file that is only read.
"""

import posixpath
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property

from scheduler.model.errors import Conflict, NotFound, Refused
from scheduler.model.requests import PRIVATE_NAME
from scheduler.transports.files import FileInfo, Files, Kind, draft_beside, is_draft

# This is called with a draft's path, and the context that it returns is entered while the draft is
# being written.
RecordDraft = Callable[[str], AbstractContextManager[object]]


class Folder:
    """A directory whose files are named by paths relative to its root, which is the path "".

    Make one for each request or task. Over SSH, each use of `files` costs three round trips. With
    `record_draft`, the caller can later remove the drafts that a killed process has left.
    """

    def __init__(self, files: Files, root: str, record_draft: RecordDraft = nullcontext) -> None:
        self.files = files
        self.root = root
        self.record_draft = record_draft

    def subfolder(self, name: str) -> "Folder":
        return Folder(self.files, f"{self.root}/{name}", self.record_draft)

    def split(self, path: str) -> Sequence[str]:
        """Return the names that lead from the root to the path."""
        return _split(path)

    def absolute(self, path: str) -> str:
        return posixpath.join(self.root, *self.split(path))

    def standard(self, path: str) -> str:
        return normalize(path)

    def locate(self, path: str) -> str:
        """Return the real, absolute path with all links followed, if it is inside this folder."""
        parts, root = self.split(path), self.real_root
        place = self.files.resolve(posixpath.join(root, *parts)) if parts else root
        if not is_within(place, root):
            raise Refused(f"{path} leads out of this directory through a link, to {place}.")
        _refuse_private(posixpath.relpath(place, root).split("/"))
        return place

    def stat(self, path: str) -> FileInfo:
        return self.follow(path)[1]

    def exists(self, path: str) -> bool:
        """Tell whether the path exists. A broken link counts, unless it is the root itself."""
        try:
            if parts := self.split(path):
                self.files.stat(posixpath.join(self.root, *parts))
            else:
                self.stat("")
        except NotFound:
            return False
        return True

    def list(self, path: str = "") -> Sequence[FileInfo]:
        """Return what is in a directory, with directories first and then by name."""
        entries = self.files.list(self.locate(path) if path else self.root)
        found = [each for each in entries if not _is_private(each.name)]
        return sorted(found, key=lambda each: (each.kind is not Kind.DIRECTORY, each.name.lower()))

    def walk(self, path: str = "") -> Generator[FileInfo]:
        for entry in self.files.walk(self.locate(path) if path else self.root):
            if not any(map(_is_private, entry.name.split("/"))):
                yield entry

    def list_each(self, folders: Sequence[str]) -> Generator[FileInfo]:
        """Yield what is directly in `folders`, which come from a listing, named as by `walk`."""
        for entry in self.files.list_each(self.root, folders):
            if not _is_private(posixpath.basename(entry.name)):
                yield entry

    def open(self, path: str) -> tuple[FileInfo, Generator[bytes]]:
        """Return a regular file's details, and its bytes up to the size that it has now."""
        place, info = self.follow(path)
        if info.kind is not Kind.FILE:
            raise Refused(f"{path or place} is not a regular file.")
        return info, self.files.read(place, 0, info.size)

    def write(self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666) -> None:
        place = self.locate(path)
        try:
            if self.files.stat(place).kind is not Kind.FILE:
                raise Conflict(f"{path or place} exists and is not a regular file.")
            is_new = False
        except NotFound:
            if place == self.real_root:
                raise
            is_new = True
        draft = draft_beside(place)
        try:
            if is_new:
                self._make_parents(place)
            with self.record_draft(draft):
                self.files.write(place, chunks, mode=mode, draft=draft)
        except NotFound:
            raise NotFound(
                f"{path} was not saved, because {posixpath.dirname(place)} "
                "has been deleted or moved."
            ) from None

    def create(self, path: str) -> None:
        try:
            self.describe(path)
        except NotFound:
            self.write(path, [])
        else:
            raise Conflict(f"{path} already exists.")

    def make_directory(self, path: str, *, exist_ok: bool = False) -> None:
        if (place := self.locate(path)) != self.real_root:
            self.files.make_directory(place, exist_ok=exist_ok, within=self.real_root)
        elif self.stat("") and not exist_ok:
            raise Conflict(f"{place} already exists.")

    def rename(self, path: str, new_path: str) -> tuple[str, str]:
        """Return the real paths before and after."""
        place, new_place = self._locate_name(path), self._locate_name(new_path)
        if new_place != place and is_within(new_place, place):
            raise Refused(f"{path} cannot be moved into itself.")
        self.files.stat(place)
        self._make_parents(new_place)
        self.files.rename(place, new_place)
        return place, new_place

    def remove(self, path: str) -> None:
        self.files.remove(self._locate_name(path))

    def describe(self, path: str) -> FileInfo:
        """Return a file's details as `stat` does, but describe a link without following it."""
        return self.files.stat(self._locate_name(path))

    @cached_property
    def real_root(self) -> str:
        return self.files.resolve(self.root)

    def follow(self, path: str) -> tuple[str, FileInfo]:
        """Return the path and details of what `path` leads to, even outside this folder.

        Scripts and inputs are often links to files that several jobs share.
        """
        return self.files.follow(self.absolute(path))

    def _locate_name(self, path: str) -> str:
        """Return the absolute path as `locate` does, but do not follow a link at its end."""
        parts = self.split(path)
        if not parts:
            raise Refused("Name a file or folder inside this directory.")
        return posixpath.join(self.locate("/".join(parts[:-1])), parts[-1])

    def _make_parents(self, place: str) -> None:
        """Make the missing parents, but never the root, lest a deleted job come back half empty."""
        if (parent := posixpath.dirname(place)) != self.real_root:
            with suppress(Conflict):  # A file is in the way, which the next step will report.
                self.files.make_directory(parent, exist_ok=True, within=self.real_root)


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def renamed(path: str, old: str, new: str) -> str | None:
    """Return where `path` is once `old` is renamed to `new`, or None if it does not move."""
    old = normalize(old)
    return new + path.removeprefix(old) if is_within(path, old) else None


def expand_home(files: Files, path: str) -> str:
    """Return a typed path made absolute, as a shell in the home directory would."""
    if path == "~" or path.startswith("~/"):
        path = path[1:].lstrip("/")
    return files.resolve(posixpath.join(files.home(), path))


def normalize(path: str) -> str:
    """Return the standard form of a path inside a folder, such as job.sh for ./job.sh."""
    return "/".join(_split(path))


def _split(path: str) -> list[str]:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts:
        raise Refused(f"{path} is outside this directory. Use a path without .. or a leading /.")
    if "\0" in path:
        raise Refused("A file name cannot contain a null character.")
    _refuse_private(parts)
    return parts


def _is_private(name: str) -> bool:
    return name == PRIVATE_NAME or is_draft(name) or name.startswith(".jobdeck-trash-")


def _refuse_private(parts: Iterable[str]) -> None:
    if name := next(filter(_is_private, parts), None):
        raise Refused(f"{name} is kept for Jobdeck's own use.")
