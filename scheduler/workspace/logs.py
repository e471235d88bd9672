"""Finding a run's output files, and following them as they grow."""

import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape, has_magic

from scheduler.model.errors import NotFound
from scheduler.model.requests import LogPattern, Stream
from scheduler.transports.files import FileInfo, Files, Kind

TAIL_BYTES = 128 * 1024
COMPARED_BYTES = 1024
# Colours, cursor movements, window titles, and control characters other than tab, \n and \r.
TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
_ESCAPED = re.compile(r"\[[*?[]\]")  # as by glob.escape
_WILDCARD = re.compile(r"[*?]|\[[^]]+\]")


@dataclass(frozen=True)
class Log:
    stream: Stream
    path: str  # as the job named it
    place: str  # where it is now
    size: int
    modified: float  # seconds since the epoch
    is_link: bool = False
    # A job's part of a file that others have written to before or after it.
    start: int = 0
    end: int | None = None

    @property
    def length(self) -> int:
        return (self.size if self.end is None else self.end) - self.start


def find_logs(files: Files, patterns: Iterable[LogPattern]) -> list[Log]:
    """The files that exist by now, with task 2 before task 10."""
    found: dict[str, Log] = {}
    for each in patterns:
        matches = _matching(files, each.pattern)
        for path in sorted(matches, key=lambda path: (len(path), path)):
            info, is_link = matches[path], matches[path].kind is Kind.LINK
            with suppress(NotFound):
                info = files.follow(path)[1] if is_link else info
            if info.kind is Kind.FILE:
                log = Log(each.stream, path, path, info.size, info.modified, is_link)
                found.setdefault(path, log)
    return list(found.values())


def is_log(path: str, patterns: Iterable[LogPattern]) -> bool:
    # fnmatch lets * match a slash too, and with it the files of other directories.
    return any(
        path.count("/") == each.pattern.count("/") and fnmatchcase(path, each.pattern)
        for each in patterns
    )


def fixed_parts(path: str, patterns: Iterable[LogPattern]) -> list[str]:
    """The text between the wildcards of the pattern that a log's path matches."""
    pattern = next((each.pattern for each in patterns if is_log(path, [each])), escape(path))
    return _WILDCARD.split(_ESCAPED.sub("_", pattern))


def varying_numbers(path: str, patterns: Iterable[LogPattern]) -> tuple[int, ...]:
    """The numbers in a log's path that tell it from the others with its pattern."""
    fixed = list(map(len, fixed_parts(path, patterns)))
    varying = path[fixed[0] : len(path) - fixed[-1]] if len(fixed) > 1 else ""
    return tuple(map(int, re.findall("[0-9]{1,18}", varying)))


def _matching(files: Files, pattern: str) -> dict[str, FileInfo]:
    try:
        if not has_magic(pattern):
            return {pattern: files.stat(pattern)}
        parent, name = posixpath.split(pattern)
        return {
            posixpath.join(directory, entry.name): entry
            for directory, info in _matching(files, parent).items()
            if info.kind in (Kind.DIRECTORY, Kind.LINK)
            for entry in files.list(directory)
            if fnmatchcase(entry.name, name)
        }
    except NotFound:
        return {}


def checksum(files: Files, log: Log, size: int) -> int:
    """Tells whether a file still has what it had at that size, by the two ends of that part."""
    path, length = _unlinked(files, log), min(size, COMPARED_BYTES)
    ends = (b"".join(files.read(path, at, length)) for at in sorted({0, size - length}))
    return zlib.crc32(b"".join(ends)) if size else 0


@dataclass(frozen=True)
class Tail:
    lines: str  # whole lines
    unfinished_line: str  # read again next time, as a progress bar may still redraw it
    next_offset: int
    next_check: int  # a checksum of what comes before that offset
    skipped_bytes: int  # between the offset that was asked for and `lines`
    started_over: bool  # the file no longer has what was read up to that offset


def read_tail(files: Files, log: Log, offset: int = 0, check: int | None = None) -> Tail:
    """What has been written since `offset`, or the end of it if that is a lot."""
    place, size = _unlinked(files, log), log.start + log.length
    offset = max(offset, log.start)
    read_from = max(max(offset, size - TAIL_BYTES) - COMPARED_BYTES, log.start)
    read = b"".join(files.read(place, read_from, size - read_from)) if size > read_from else b""

    def check_at(end: int) -> int:
        begin = max(end - COMPARED_BYTES, log.start)
        if begin >= read_from:
            return zlib.crc32(read[begin - read_from : end - read_from])
        return zlib.crc32(b"".join(files.read(place, begin, end - begin)))

    if offset > log.start and (size < offset or check not in (None, check_at(offset))):
        return replace(read_tail(files, log), started_over=True)
    start = max(offset, size - TAIL_BYTES)
    data = read[start - read_from :]
    if start > offset and (first_break := re.search(rb"[\r\n](?=.)", data, re.DOTALL)):
        start += first_break.end()
        data = data[first_break.end() :]
    whole = data.rfind(b"\n") + 1
    # A progress bar can be one line of many megabytes, of which only the last drawing counts.
    drawing = max(whole, data.rstrip(b"\r").rfind(b"\r") + 1)
    next_offset = start + (drawing if as_seen(data[drawing:]) else whole)
    return Tail(
        lines=as_seen(data[:whole]),
        unfinished_line=as_seen(data[whole:]),
        next_offset=next_offset,
        next_check=check_at(next_offset),
        skipped_bytes=start - offset,
        started_over=False,
    )


def read_part(files: Files, log: Log) -> Iterator[bytes]:
    return files.read(_unlinked(files, log), log.start, log.length)


def _unlinked(files: Files, log: Log) -> str:
    return files.follow(log.place)[0] if log.is_link else log.place


def as_seen(data: bytes) -> str:
    """The text as a terminal would leave it: each line in its last drawing, without colours."""
    text = TERMINAL_CODES.sub("", data.decode(errors="replace"))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
