"""The files, directories and links that are copied, and the walk that finds them."""

import os
import stat
from contextlib import suppress
from typing import IO, Callable, Iterable, Iterator, List, NamedTuple, Optional

from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.progress import Progress
from scheduler.file_agent.remote.wire import CHUNK_BYTES, Problem

FILE, DIRECTORY, LINK, OTHER = "file", "directory", "link", "other"
HARD_LINK = "hard link"  # Only an archive has these. Its target is an earlier item's name.
NOT_COPIED = "It is a pipe, a socket or a device."
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: LINK}


class Item(NamedTuple):
    name: str  # its path below the destination
    kind: str
    size: int = 0
    mode: int = 0o666
    modified: Optional[float] = None
    link_target: str = ""
    stamp: Optional[List[int]] = None  # See `stamp_of`.
    path: str = ""  # It is empty unless the item is on this machine.


def kind_of(status: os.stat_result) -> str:
    return _KINDS.get(stat.S_IFMT(status.st_mode), OTHER)


def stamp_of(status: os.stat_result) -> List[int]:
    """Return what tells this version of this file from any other, also on another machine."""
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def describe(path: str, name: str) -> Item:
    status = os.lstat(path)
    kind = kind_of(status)
    size, target = status.st_size if kind == FILE else 0, os.readlink(path) if kind == LINK else ""
    mode = stat.S_IMODE(status.st_mode)
    return Item(name, kind, size, mode, status.st_mtime, target, stamp_of(status), path)


def collect(path: str, name: str, bounds: Bounds, progress: Progress) -> List[Item]:
    """Return what is at `path` and all below it, parents first. No link is followed."""
    found, waiting = [], [(path, name)]
    while waiting:
        place, label = waiting.pop()
        try:
            item = describe(place, label)
            if item.kind == DIRECTORY:
                inside = sorted(filter(bounds.shows, os.listdir(place)), reverse=True)
                waiting += [(f"{place}/{each}", f"{label}/{each}") for each in inside]
            else:
                progress.expect(item.size)
            found.append(item)
        except OSError as error:
            if place == path or not isinstance(error, FileNotFoundError):
                progress.note_error(label, error)
    return found


def as_they_are_now(found: Iterable[Item]) -> Iterator[Item]:
    """Describe each file again just before its turn, which can come hours after the walk."""
    for item in found:
        with suppress(OSError):
            if item.kind == FILE and describe(item.path, item.name).kind == FILE:
                item = describe(item.path, item.name)
        yield item


def open_regular(path: str) -> IO[bytes]:
    """Open a file for reading, without waiting for ever if it is a pipe."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Problem(f"{path} is not a regular file.")
    return open(descriptor, "rb")


def chunks_of(read: Callable[[int], bytes]) -> Iterator[bytes]:
    return iter(lambda: read(CHUNK_BYTES), b"")


def content_of(item: Item) -> Iterator[bytes]:
    """Yield a file's bytes up to the size that it had when it was found."""
    missing = item.size
    with open_regular(item.path) as file:
        while missing:
            chunk = file.read(min(missing, CHUNK_BYTES))
            if not chunk:
                raise Problem("It became shorter while it was read.")
            missing -= len(chunk)
            yield chunk
