"""Streams a directory as a zip, which is made while it is sent.

`zipfile` is used directly, because the streaming libraries store neither links nor modes for files
that arrive as a stream.
"""

import io
import stat
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo, Files, Kind

TYPE_BITS = {Kind.FILE: stat.S_IFREG, Kind.DIRECTORY: stat.S_IFDIR, Kind.LINK: stat.S_IFLNK}
ZIP_DATE_RANGE = (1980, 1, 1, 0, 0, 0), (2107, 12, 31, 0, 0, 0)


class _OutputBuffer(io.RawIOBase):
    """Collects what `zipfile` writes. It cannot seek, so sizes follow the data."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written += data
        return len(data)

    def drain(self) -> bytes:
        data = bytes(self._written)
        self._written.clear()
        return data


@dataclass(frozen=True)
class Member:
    """A file, directory or link to put in a zip, and the function that reads its content."""

    info: FileInfo  # Its name is its path in the zip.
    read: Callable[[], Iterator[bytes]]


def members_of(files: Files, root: str, entries: Iterable[FileInfo]) -> Iterator[Member]:
    """Yield a member for each of the `entries`, which come from a walk of `root`."""
    for entry in entries:
        yield Member(entry, partial(files.read, f"{root}/{entry.name}", 0, entry.size))


def stream_zip(members: Iterable[Member], name: str) -> Iterator[bytes]:
    """Yield the bytes of a zip that has the members in one private folder with this name.

    Files that cannot be read are listed in FILES-LEFT-OUT.txt.
    """
    output = _OutputBuffer()
    problems = []
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(_zip_info(FileInfo("", Kind.DIRECTORY, 0, time.time(), 0o700), name), b"")
        for each in members:
            entry = each.info
            if entry.kind is Kind.FILE:
                try:
                    chunks = each.read()
                    first = next(chunks, b"")
                except Refused as problem:
                    problems.append(f"{problem}\n")
                    continue
                with archive.open(_zip_info(entry, name), "w") as member:
                    member.write(first)
                    try:
                        for chunk in chunks:
                            member.write(chunk)
                            yield output.drain()
                    except Refused as problem:
                        problems.append(f"{entry.name} is not whole. {problem}\n")
            elif entry.kind is not Kind.OTHER:
                archive.writestr(
                    _zip_info(entry, name), entry.link_target.encode(errors="surrogateescape")
                )
            yield output.drain()
        if problems:
            archive.writestr("FILES-LEFT-OUT.txt", "".join(problems).encode(errors="replace"))
    yield output.drain()


def _zip_info(entry: FileInfo, folder_name: str) -> zipfile.ZipInfo:
    # Zip names are UTF-8. Other bytes are spelled out, so that different names stay different.
    path = entry.name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    slash = "/" if entry.kind is Kind.DIRECTORY and path else ""
    earliest, latest = ZIP_DATE_RANGE
    modified = min(max(time.localtime(entry.modified)[:6], earliest), latest)
    member = zipfile.ZipInfo(f"{folder_name}/{path}{slash}".replace("\\x", "%"), modified)
    member.external_attr = (TYPE_BITS[entry.kind] | entry.mode) << 16
    if entry.kind is Kind.FILE:
        member.file_size = entry.size
        member.compress_type = zipfile.ZIP_DEFLATED
    return member
