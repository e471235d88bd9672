"""Finding a run's output files, and following them as they grow."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import has_magic

from scheduler.errors import NotFound
from scheduler.requests import LogPattern, Stream
from scheduler.transports.files import Files, Kind

TAIL_BYTES = 128 * 1024
# Colours, cursor movements, window titles, and control characters other than tab, \n and \r.
TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)


@dataclass(frozen=True)
class Log:
    stream: Stream
    path: str


def find_logs(files: Files, patterns: Iterable[LogPattern]) -> list[Log]:
    """The files that exist by now, with task 2 before task 10."""
    found: dict[str, Log] = {}
    for each in patterns:
        for path in sorted(_matching(files, each.pattern), key=lambda path: (len(path), path)):
            found.setdefault(path, Log(each.stream, path))
    return list(found.values())


def is_log(path: str, patterns: Iterable[LogPattern]) -> bool:
    # fnmatch lets * match a slash too, and with it the files of other directories.
    return any(
        path.count("/") == each.pattern.count("/") and fnmatchcase(path, each.pattern)
        for each in patterns
    )


def _matching(files: Files, pattern: str) -> list[str]:
    try:
        if not has_magic(pattern):
            return [pattern] if files.stat(pattern).kind is not Kind.OTHER else []
        parent, name = posixpath.split(pattern)
        return [
            posixpath.join(directory, entry.name)
            for directory in _matching(files, parent)
            for entry in files.list(directory)
            if fnmatchcase(entry.name, name) and entry.kind is not Kind.OTHER
        ]
    except NotFound:
        return []


@dataclass(frozen=True)
class Tail:
    lines: str  # whole lines
    unfinished_line: str  # read again next time, as a progress bar may still redraw it
    next_offset: int
    skipped_bytes: int  # between the offset that was asked for and `lines`
    started_over: bool  # the file has become shorter than that offset


def read_tail(files: Files, path: str, offset: int = 0) -> Tail:
    """What has been written since `offset`, or the end of it if that is a lot."""
    place, info = files.follow(path)
    size = info.size if info.kind is Kind.FILE else 0
    started_over = size < offset
    if started_over:
        offset = 0
    start = max(offset, size - TAIL_BYTES)
    data = b"".join(files.read(place, start, size - start)) if size > start else b""
    if start > offset and (first_break := re.search(rb"[\r\n](?=.)", data, re.DOTALL)):
        start += first_break.end()
        data = data[first_break.end() :]
    whole = data.rfind(b"\n") + 1
    # A progress bar can be one line of many megabytes, of which only the last drawing counts.
    drawing = max(whole, data.rstrip(b"\r").rfind(b"\r") + 1)
    return Tail(
        lines=as_seen(data[:whole]),
        unfinished_line=as_seen(data[whole:]),
        next_offset=start + (drawing if as_seen(data[drawing:]) else whole),
        skipped_bytes=start - offset,
        started_over=started_over,
    )


def as_seen(data: bytes) -> str:
    """The text as a terminal would leave it: each line in its last drawing, without colours."""
    text = TERMINAL_CODES.sub("", data.decode(errors="replace"))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
