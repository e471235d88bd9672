"""Finds a run's output files, and follows them as they grow."""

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
_ESCAPED = re.compile(r"\[[*?[]\]")  # This matches what glob.escape makes of a special character.
_WILDCARD = re.compile(r"[*?]|\[[^]]+\]")


@dataclass(frozen=True)
class Log:
    """An output file of a job, or the part of a shared file that the job wrote."""

    stream: Stream
    path: str  # The path as the job named it.
    place: str  # The path at which the content is now.
    size: int
    modified: float  # Seconds since the epoch.
    is_link: bool = False
    # These offsets mark the job's part of a file that others have written to before or after it.
    start: int = 0
    end: int | None = None

    @property
    def length(self) -> int:
        return (self.size if self.end is None else self.end) - self.start


def find_logs(files: Files, patterns: Iterable[LogPattern]) -> list[Log]:
    """Return the log files that exist so far, in an order that has task 2 before task 10."""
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
    """Return the text between the wildcards of the pattern that a log's path matches."""
    pattern = next((each.pattern for each in patterns if is_log(path, [each])), escape(path))
    return _WILDCARD.split(_ESCAPED.sub("_", pattern))


def varying_numbers(path: str, patterns: Iterable[LogPattern]) -> tuple[int, ...]:
    """Return the numbers in a log's path that tell it from others with the same pattern."""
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
    """Return a checksum of both ends of a log's first `size` bytes, to notice an overwrite."""
    path, length = _real_path(files, log), min(size, COMPARED_BYTES)
    ends = (b"".join(files.read(path, at, length)) for at in sorted({0, size - length}))
    return zlib.crc32(b"".join(ends)) if size else 0


@dataclass(frozen=True)
class Tail:
    """The new text of a log, and where to go on reading it."""

    lines: str  # Only whole lines.
    unfinished_line: str  # It is read again next time, as a progress bar may still redraw it.
    next_offset: int
    next_check: int  # A checksum of the bytes just before that offset.
    skipped_bytes: int  # How much was left out between the offset that was asked for and `lines`.
    started_over: bool  # Whether the file no longer has what was read before, and was read afresh.


def read_tail(files: Files, log: Log, offset: int = 0, check: int | None = None) -> Tail:
    """Return what has been written since `offset`, or only its end if that is a lot."""
    place, size = _real_path(files, log), log.start + log.length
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
    next_offset = start + (drawing if terminal_text(data[drawing:]) else whole)
    return Tail(
        lines=terminal_text(data[:whole]),
        unfinished_line=terminal_text(data[whole:]),
        next_offset=next_offset,
        next_check=check_at(next_offset),
        skipped_bytes=start - offset,
        started_over=False,
    )


def read_part(files: Files, log: Log) -> Iterator[bytes]:
    """Return the bytes of the job's own part of the file, in chunks."""
    return files.read(_real_path(files, log), log.start, log.length)


def _real_path(files: Files, log: Log) -> str:
    return files.follow(log.place)[0] if log.is_link else log.place


def terminal_text(data: bytes) -> str:
    """Return the text as a terminal would leave it, with lines as last drawn and no colours."""
    text = TERMINAL_CODES.sub("", data.decode(errors="replace"))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
