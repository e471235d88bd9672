"""Reads and writes zip and tar archives as items, and the operation that lists one."""

import io
import stat
import tarfile
import time
import zipfile
from contextlib import contextmanager, suppress
from typing import IO, Iterable, Iterator, List, Tuple

from scheduler.file_agent.remote import items, wire
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import SKIPPED, Progress
from scheduler.file_agent.remote.wire import Message, Problem

TAR_COMPRESSIONS = {".tar": "", ".tar.gz": "gz", ".tgz": "gz", ".tar.bz2": "bz2", ".tar.xz": "xz"}
SUFFIXES = (".zip", *TAR_COMPRESSIONS)
MAX_LISTED = 1000
LIST_SECONDS = 3
MAX_LINK_BYTES = 4096
UNIX = 3  # as a zip names the system that has made it
ZIP_DATES = (1980, 1, 1, 0, 0, 0), (2107, 12, 31, 0, 0, 0)
_TYPE_BITS = {items.FILE: stat.S_IFREG, items.DIRECTORY: stat.S_IFDIR, items.LINK: stat.S_IFLNK}
_TAR_TYPES = {items.FILE: tarfile.REGTYPE, items.DIRECTORY: tarfile.DIRTYPE}

Member = Tuple[Item, Iterator[bytes]]


def main(request: Message) -> None:
    wire.serve(request, list_members)


def list_members(request: Message) -> Message:
    listed: List[Message] = []
    tops = set()
    result = {"count": 0, "size": 0, "is_partial": False}
    deadline = time.monotonic() + LIST_SECONDS
    for item, _ in members(Bounds(request["bounds"]).readable(request["path"])):
        result["count"] += 1
        result["size"] += item.size
        tops.add(top_of(item))
        if len(listed) < MAX_LISTED:
            listed.append(item._asdict())
        if time.monotonic() > deadline:
            result["is_partial"] = True
            break
    return dict(result, members=listed, tops=sorted(tops - {"", ".."})[:MAX_LISTED])


def top_of(item: Item) -> str:
    return item.name.partition("/")[0]


def members(path: str) -> Iterator[Member]:
    """Yield each member with its content, which must be read before the next is taken."""
    with items.open_regular(path) as file, _explaining_damage():
        is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
        file.seek(0)
        yield from _of_zip(file) if is_zip else _of_tar(file)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    """Each format and compression has errors of its own."""
    try:
        yield
    except (Problem, wire.CutOff):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".:")
        raise Problem(f"It cannot be read as a zip or tar archive: {reason}.") from None


def _content(archive_file: IO[bytes]) -> Iterator[bytes]:
    with _explaining_damage():
        yield from items.chunks_of(archive_file.read)


def _tidied(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return "/" * name.startswith("/") + "/".join(parts)


def _of_tar(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file) as archive:
        for info in iter(archive.next, None):
            kinds = (
                (info.isreg(), items.FILE),
                (info.isdir(), items.DIRECTORY),
                (info.issym(), items.LINK),
                (info.islnk(), items.HARD_LINK),
            )
            kind = next((kind for is_so, kind in kinds if is_so), items.OTHER)
            target = _tidied(info.linkname) if info.islnk() else info.linkname
            content = archive.extractfile(info) if info.isreg() else None
            item = Item(_tidied(info.name), kind, info.size, info.mode, info.mtime, target)
            yield item, _content(content or io.BytesIO())
            archive.members.clear()  # type: ignore[attr-defined]
        # tarfile takes a damaged or missing header for the end, which really has only zeros.
        assert archive.fileobj
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise Problem("The archive is damaged, or has been cut short.")
        for _ in items.chunks_of(archive.fileobj.read):  # A checksum comes last.
            pass


def _of_zip(file: IO[bytes]) -> Iterator[Member]:
    def content(info: zipfile.ZipInfo) -> Iterator[bytes]:
        with _explaining_damage(), archive.open(info) as member:
            yield from items.chunks_of(member.read)

    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if info.flag_bits & 0x1:
                raise Problem("It has a password. Extract it with unzip, in a terminal.")
            name, mode = info.filename, info.external_attr >> 16
            if not info.flag_bits & 0x800:  # macOS writes UTF-8 without saying so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if info.create_system != UNIX:
                name, mode = name.replace("\\", "/"), 0
            kind, target, size = items.FILE, "", info.file_size
            if name.endswith("/"):
                kind = items.DIRECTORY
            elif stat.S_ISLNK(mode) and size <= MAX_LINK_BYTES:
                kind, size = items.LINK, 0
                target = b"".join(content(info)).decode(errors="surrogateescape").split("\0")[0]
            mode = mode & 0o777 or (0o777 if kind == items.DIRECTORY else 0o666)
            modified = time.mktime((*info.date_time, 0, 0, -1))
            yield Item(_tidied(name), kind, size, mode, modified, target), content(info)


def write(file: IO[bytes], name: str, packed: Iterable[Item], progress: Progress) -> None:
    """Write an archive in the format that its name asks for."""
    compression = next((y for x, y in TAR_COMPRESSIONS.items() if name.lower().endswith(x)), None)
    if compression is None:
        with zipfile.ZipFile(file, "w") as zip_file:
            for item, content in _readable(packed, progress):
                with zip_file.open(_zip_info(item), "w") as member:
                    member.write(item.link_target.encode(errors="surrogateescape"))
                    for chunk in content:
                        member.write(chunk)
        return
    options = {"compresslevel": 6} if compression == "gz" else {}
    with tarfile.open(None, f"w:{compression}", file, **options) as tar_file:  # type: ignore[call-overload]
        tar_file.copybufsize = wire.CHUNK_BYTES
        for item, content in _readable(packed, progress):
            info = tarfile.TarInfo(item.name)
            info.type = _TAR_TYPES.get(item.kind, tarfile.SYMTYPE)
            info.size, info.mode, info.linkname = item.size, item.mode, item.link_target
            info.mtime = int(item.modified or 0)
            tar_file.addfile(info, _ChunkReader(content))
            tar_file.members.clear()


class _ChunkReader:
    """`tarfile` reads chunks of the size that `items.content_of` gives."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.read = lambda size: next(chunks)


def _readable(packed: Iterable[Item], progress: Progress) -> Iterator[Member]:
    def counted(item: Item) -> Iterator[bytes]:
        for chunk in items.content_of(item) if item.kind == items.FILE else ():
            progress.advance(len(chunk))
            yield chunk

    for item in items.as_they_are_now(packed):
        progress.current = item.name
        progress.advance()
        if item.kind == items.OTHER:
            progress.note(item.name, SKIPPED, items.NOT_COPIED)
            continue
        try:
            if item.kind == items.FILE:
                items.open_regular(item.path).close()
        except OSError as error:
            progress.note_error(item.name, error)
            continue
        yield item, counted(item)
        if item.kind != items.DIRECTORY:
            progress.note(item.name)


def _zip_info(item: Item) -> zipfile.ZipInfo:
    # Zip names are UTF-8. Other bytes are spelled out, so that different names stay different.
    name = "".join(f"%{ord(x) & 0xFF:02x}" if "\udc80" <= x <= "\udcff" else x for x in item.name)
    modified = min(max(time.localtime(item.modified)[:6], ZIP_DATES[0]), ZIP_DATES[1])
    info = zipfile.ZipInfo(name + "/" * (item.kind == items.DIRECTORY), modified)
    info.external_attr = (_TYPE_BITS[item.kind] | item.mode) << 16
    info.file_size = item.size
    info.compress_type = zipfile.ZIP_DEFLATED if item.size else zipfile.ZIP_STORED
    return info
