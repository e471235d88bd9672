"""Measuring and copying directories, with limits that are noticed before anything is written."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from scheduler.errors import TooLarge
from scheduler.quantities import format_size
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder

MOST_FILES = 100_000


@dataclass(frozen=True)
class Extent:
    files: int
    size: int
    is_partial: bool  # counting was stopped, and there is more


def measure(folder: Folder, path: str = "") -> Extent:
    with closing(folder.walk(path)) as walk:
        entries = list(islice(walk, MOST_FILES))
    files = [entry for entry in entries if entry.kind is not Kind.DIRECTORY]
    return Extent(len(files), sum(file.size for file in files), len(entries) == MOST_FILES)


def plan_copy(source: Folder, limit: int, leave: Callable[[str], bool]) -> list[FileInfo]:
    """What a copy would take along: all but the files whose paths `leave` picks."""
    entries: list[FileInfo] = []
    size = 0
    with closing(source.walk()) as walk:
        for entry in walk:
            if entry.kind is Kind.OTHER or (entry.kind is Kind.FILE and leave(entry.name)):
                continue
            entries.append(entry)
            size += entry.size if entry.kind is Kind.FILE else 0
            if size > limit:
                raise TooLarge(
                    f"{source.root} holds more than {format_size(limit)}, the most that is copied."
                )
            if len(entries) > MOST_FILES:
                raise TooLarge(
                    f"{source.root} holds more than {MOST_FILES:,} files, the most that are copied."
                )
    return entries


def copy(source: Folder, entries: Sequence[FileInfo], target: Folder) -> None:
    if source.files is target.files:
        target.files.copy(source.root, entries, target.root)
    else:
        target.files.fetch(source.files, source.root, entries, target.root)
