"""Defines the file operations that every transport provides.

Paths are absolute. Bytes that are not UTF-8 appear in them as surrogates, as in `os`.
"""

import errno
import os
import posixpath
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain

from scheduler.model.errors import Conflict, DiskFull, NotFound, Refused
from scheduler.transports.permissions import Permissions

CHUNK_BYTES = 256 * 1024
_DRAFT_NAME = re.compile(r"\.jobdeck-[0-9a-f]{16}\.part")


class Kind(StrEnum):
    FILE = "file"
    DIRECTORY = "directory"
    LINK = "link"
    OTHER = "other"  # Pipes, sockets and devices, which are never opened.


@dataclass(frozen=True, slots=True)
class FileInfo:
    name: str  # In the results of `walk`, this is the path below the directory that was walked.
    kind: Kind
    size: int
    modified: float  # Seconds since the epoch.
    mode: int  # Only the permission bits.
    # In the plan of a copy, a file or directory has this too if it replaces a link. It is then the
    # real path of the content.
    link_target: str = ""


class Files(ABC):
    """The files of one account. Methods raise what `file_error` returns, or `Unreachable`."""

    @abstractmethod
    def home(self) -> str: ...

    @abstractmethod
    def umask(self) -> int:
        """Return the umask under which files are made."""

    @abstractmethod
    def permissions(self, paths: Sequence[str]) -> dict[str, Permissions]:
        """Return the permissions of what each path leads to, leaving out unreachable paths."""

    @abstractmethod
    def set_mode(self, path: str, mode: int) -> None: ...

    @abstractmethod
    def resolve(self, path: str) -> str:
        """Return the path with every link followed. The path need not exist."""

    @abstractmethod
    def stat(self, path: str) -> FileInfo:
        """Describe the file at `path`. A link is described itself, and is not followed."""

    @abstractmethod
    def list(self, directory: str) -> Sequence[FileInfo]:
        """Return what is directly in the directory, in no particular order."""

    @abstractmethod
    def walk(self, directory: str) -> Generator[FileInfo]:
        """Yield everything below `directory` lazily, parents first, without following links.

        Whatever vanishes during the walk is left out.
        """

    @abstractmethod
    def read(self, path: str, offset: int = 0, length: int | None = None) -> Generator[bytes]:
        """Yield a regular file's bytes in chunks."""

    @abstractmethod
    def write(
        self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666, draft: str = ""
    ) -> None:
        """Create or replace a file, completely or not at all, even if `chunks` raises.

        A new file gets `mode` less the umask. An existing file changes only in its content, and is
        refused if it is read-only. The bytes first go to the temporary file `draft`, whose name
        comes from `draft_beside(path)`. If an existing file's directory cannot be written to, they
        go to `spare_draft(draft)` instead.
        """

    @abstractmethod
    def make_directory(
        self, path: str, *, exist_ok: bool = False, within: str = "/", mode: int = 0o777
    ) -> None:
        """Make a directory with `mode` less the umask, and its missing parents below `within`."""

    @abstractmethod
    def make_link(self, path: str, target: str) -> None: ...

    @abstractmethod
    def rename(self, path: str, new_path: str) -> None:
        """Rename or move a file or directory. Raises `Conflict` if `new_path` exists."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file, a link (but not its target), or a directory with all that is in it."""

    def list_each(self, directory: str, folders: Sequence[str]) -> Generator[FileInfo]:
        """Yield what is directly in each of the `folders` that exists, named as by `walk`."""
        for folder in folders:
            with suppress(NotFound):
                for entry in self.list(posixpath.join(directory, folder)):
                    yield replace(entry, name=posixpath.join(folder, entry.name))

    def spare_draft(self, draft: str) -> str:
        """Return where `draft` is written if its own directory cannot be written to."""
        return posixpath.join(self.home(), posixpath.basename(draft))

    def follow(self, path: str) -> tuple[str, FileInfo]:
        """Return a path to what `path` leads to that does not end in a link, and its details."""
        info = self.stat(path)
        if info.kind is not Kind.LINK:
            return path, info
        place = self.resolve(path)
        return place, self.stat(place)

    def copy(self, source: str, entries: Sequence[FileInfo], target: str) -> None:
        """Copy `entries`, from a walk of `source`, into the empty directory `target`.

        Files and directories that have vanished since the walk are left out. An entry may also
        describe what a link in `source` leads to, which is then copied in the link's place.
        The group and others get no more than an entry's mode gives them.
        """
        self.fetch(self, source, entries, target)

    def fetch(self, origin: "Files", source: str, entries: Sequence[FileInfo], target: str) -> None:
        """Copy as `copy` does, but from a `source` on the machine of `origin`."""
        vanished = set()
        for entry in entries:
            old, new = f"{source}/{entry.name}", f"{target}/{entry.name}"
            if posixpath.dirname(entry.name) in vanished:
                vanished.add(entry.name)
            elif entry.kind is Kind.DIRECTORY:
                try:
                    origin.stat(old)
                except NotFound:
                    vanished.add(entry.name)
                else:
                    self.make_directory(new, within=str(target), mode=entry.mode & 0o777 | 0o700)
            elif entry.kind is Kind.LINK:
                self.make_link(new, entry.link_target)
            elif entry.kind is Kind.FILE:
                with closing(self._read_from(origin, old)) as chunks:
                    try:
                        first = next(chunks, b"")
                    except NotFound:
                        continue
                    # Copies of a read-only template are there to be edited.
                    self.write(new, chain([first], chunks), mode=entry.mode & 0o777 | 0o600)

    def _read_from(self, origin: "Files", path: str) -> Generator[bytes]:
        return origin.read(path)


def draft_beside(path: str) -> str:
    """Return a new temporary path, where something is built and then renamed to `path`."""
    return posixpath.join(posixpath.dirname(path), f".jobdeck-{secrets.token_hex(8)}.part")


def is_draft(name: str) -> bool:
    return bool(_DRAFT_NAME.fullmatch(name))


def parents_within(directory: str, path: str) -> list[str]:
    """Return the parents of `path` that are below `directory`, outermost first."""
    parents: list[str] = []
    path, prefix = path.rstrip("/"), directory.rstrip("/") + "/"
    while (path := path.rpartition("/")[0]).startswith(prefix):
        parents.insert(0, path)
    return parents


def check_path(path: str) -> str:
    """Return the path, or refuse it if it has a NUL, which bash would silently drop."""
    if "\0" in path:
        raise Refused("A file name cannot contain a NUL character.")
    return path


def file_error(number: int | None, path: str) -> Refused:
    """Return the error to raise when an operation on `path` fails with this `errno`."""
    shown = path.encode(errors="surrogateescape").decode(errors="replace")
    match number:
        case errno.ENOENT:
            return NotFound(f"{shown} does not exist.")
        case errno.EEXIST | errno.ENOTEMPTY:
            return Conflict(f"{shown} already exists.")
        case errno.ENOSPC | errno.EDQUOT:
            return DiskFull(
                f"The disk or your quota is full, so {shown} was not written. "
                "Delete some files and try again."
            )
    return Refused(f"{shown}: {os.strerror(number or errno.EIO)}.")
