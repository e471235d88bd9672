"""Measures and copies directories. A copy's limits are checked before anything is written."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from scheduler.model.errors import NotFound, TooLarge
from scheduler.notation.quantities import format_size
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder

MAX_FILES = 100_000


@dataclass(frozen=True)
class DirectorySize:
    """How many files a directory holds, and their size in bytes."""

    files: int
    size: int
    is_partial: bool  # Whether counting stopped at MAX_FILES, so that there may be more.


def measure(folder: Folder, path: str = "") -> DirectorySize:
    with closing(folder.walk(path)) as walk:
        entries = list(islice(walk, MAX_FILES))
    files = [entry for entry in entries if entry.kind is not Kind.DIRECTORY]
    return DirectorySize(len(files), sum(file.size for file in files), len(entries) == MAX_FILES)


class CopyLimit:
    """Counts the entries of a copy, and refuses the one that takes it past a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._count = self._size = 0

    def count(self, entry: FileInfo, subject: str) -> FileInfo:
        """Count the entry and return it. `subject` names what is being copied, in a refusal."""
        self._count += 1
        self._size += entry.size if entry.kind is Kind.FILE else 0
        if self._size > self._limit:
            most = format_size(self._limit)
            raise TooLarge(f"{subject} holds more than {most}, the most that is copied.")
        if self._count > MAX_FILES:
            raise TooLarge(
                f"{subject} holds more than {MAX_FILES:,} files, the most that are copied."
            )
        return entry


def plan_copy(source: Folder, limit: int, leave: Callable[[FileInfo], bool]) -> list[FileInfo]:
    """Return the entries that a copy would have, without those for which `leave` is true."""
    entries, copy_limit = [], CopyLimit(limit)
    with closing(source.walk()) as walk:
        for entry in walk:
            if entry.kind is Kind.OTHER or leave(entry):
                continue
            entries.append(copy_limit.count(entry, source.root))
    return entries


def copy(source: Folder, entries: Sequence[FileInfo], target: Folder) -> None:
    """Copy the planned entries, on one machine or between two."""
    try:
        if source.files is target.files:
            target.files.copy(source.root, entries, target.root)
        else:
            target.files.fetch(source.files, source.root, entries, target.root)
    except NotFound:
        source.stat("")  # If the source itself has gone, this raises the better message.
        raise
    # Files that vanish are left out, so a source that was deleted would give a partial copy.
    source.stat("")
