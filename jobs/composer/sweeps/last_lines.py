"""Reads the last line of many logs in few commands, and again only of those that have changed."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from django.core.cache import cache

from jobs.clusters.connecting.connections import Connection
from jobs.composer.models import Run
from jobs.composer.sweeps.json_results import MAX_LINE_BYTES
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command
from scheduler.workspace.logs import Log, read_tail, terminal_text

TAIL_BYTES = MAX_LINE_BYTES + 200  # This leaves room for line ends and colours.
KEPT_SECONDS = 600
MAX_KEPT_CHARACTERS = 5_000_000
_HEADER = re.compile(rb"(?m)^==> (.*) <==\n")


def of_logs(connection: Connection, run: Run, logs: Iterable[Log]) -> dict[Log, str]:
    key, wanted = f"last-lines:{run.pk}:{run.token.hex}", set(logs)
    lines: dict[Log, str] = cache.get(key, {})
    if not (unread := wanted - lines.keys()):
        return lines
    changed = {log.place for log in unread}
    lines = {log: line for log, line in lines.items() if log.place not in changed}
    whole = []
    for log in unread:
        if log.start or log.end is not None:  # Other runs have written to the file too.
            tail = read_tail(connection.files, log)
            lines[log] = _last_line(tail.lines + tail.unfinished_line)
        elif log.size:
            whole.append(log)
        else:
            lines[log] = ""
    for some in in_chunks(whole):
        lines |= dict(_read(connection, run, some))
    if sum(map(len, lines.values())) <= MAX_KEPT_CHARACTERS:
        cache.set(key, lines, KEPT_SECONDS)
    return lines


def _read(connection: Connection, run: Run, logs: Sequence[Log]) -> Iterator[tuple[Log, str]]:
    """Yield each log with its last line. A file that has gone is skipped."""
    by_name = {f"./{posixpath.relpath(log.place, run.directory)}": log for log in logs}
    argv = ("tail", "-v", "-c", str(TAIL_BYTES), *by_name)
    command = Command(argv, env={"LC_ALL": "C"}, directory=run.directory, timeout_seconds=20)
    said = connection.transport.run(command).stdout
    headers = [each for each in _HEADER.finditer(said) if os.fsdecode(each[1]) in by_name]
    ends = [*(each.start() for each in headers[1:]), len(said)]
    for header, end in zip(headers, ends, strict=False):
        yield by_name[os.fsdecode(header[1])], _last_line(terminal_text(said[header.end() : end]))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[-TAIL_BYTES:]
