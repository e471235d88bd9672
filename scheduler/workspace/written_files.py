"""Finds the files in a directory that were written between two times."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scheduler.chunks import in_chunks
from scheduler.model.commands import NOT_STARTED, Command, Run
from scheduler.model.errors import Refused

SEARCH_SECONDS = 20
_FORMAT = r"'%s %T@ %p\0'"
_RECORD = re.compile(r"([0-9]+) (-?[0-9.]+) \./(.*)", re.DOTALL)
# `results` is often a link to a scratch file system, and is the only link that is followed.
# The folders that are skipped hold nothing of a job's own, or what was kept of earlier runs.
_SEARCH = rf"""
set -o pipefail
[[ -L results && -d results ]] && linked=./results
timeout {SEARCH_SECONDS} find -H . $linked \( -name .git -o -name '.jobdeck*' -o -name __pycache__ \
    -o -name '*.run[0-9]*-[0-9]*' -o -name earlier-logs \) -prune \
    -o -type f -newermt "@$1" ! -newermt "@$2" -printf {_FORMAT} | head -c 2000000
"""
_LOOK = f"""find -H "$@" -maxdepth 0 -type f -printf {_FORMAT}; true"""


@dataclass(frozen=True)
class WrittenFile:
    path: str
    size: int
    modified: float  # Seconds since the epoch.


def between(run: Run, directory: str, start: float, end: float) -> tuple[list[WrittenFile], bool]:
    """Return the files in their natural order, and whether the search may have missed some."""
    argv = ("bash", "-c", _SEARCH, "jobdeck", f"{start:.6f}", f"{end:.6f}")
    reply = run(Command(argv, directory=directory, timeout_seconds=SEARCH_SECONDS + 10))
    if reply.exit_code == NOT_STARTED:
        raise Refused(reply.complaint)
    return sorted(_parsed(reply.stdout), key=_natural_order), bool(reply.exit_code)


def look_at(run: Run, directory: str, paths: Sequence[str]) -> dict[str, WrittenFile]:
    """Return those of the paths that are regular files now."""
    found: dict[str, WrittenFile] = {}
    for some in in_chunks(paths, 2000):
        argv = ("bash", "-c", _LOOK, "jobdeck", *(f"./{path}" for path in some))
        printed = run(Command(argv, directory=directory)).stdout
        found |= {each.path: each for each in _parsed(printed)}
    return found


def _parsed(printed: bytes) -> Iterator[WrittenFile]:
    for record in os.fsdecode(printed).split("\0")[:-1]:
        if match := _RECORD.fullmatch(record):
            yield WrittenFile(match[3], int(match[1]), float(match[2]))


def _natural_order(file: WrittenFile) -> tuple[int, str]:
    """Put the files that are nearest to the top first, and task 2 before task 10."""
    return file.path.count("/"), re.sub("[0-9]+", lambda number: number[0].zfill(12), file.path)
