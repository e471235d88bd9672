"""Measures the disk space that directories use, counting each file once."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scheduler.model.commands import Command, Run
from scheduler.model.errors import ClusterError, Refused
from scheduler.transports.files import parents_within

# A directory that is missing prints two empty fields.
_IDENTIFY = r"""
for each; do
    if cd -P -- "$each" 2>/dev/null; then printf '%s\0' "$PWD" "$(ls -di .)"; else printf '\0\0'; fi
done
"""
# Without `timeout`, du would go on after the connection had given up on it.
_MEASURE = r"""
seconds=$1; shift
if command -v timeout >/dev/null; then exec timeout "$seconds" du -sk -- "$@"; fi
exec du -sk -- "$@"
"""
_TIMED_OUT = 124
_SPARE_SECONDS = 5
_KIBIBYTES = re.compile(r"^(\d+)\t/", re.MULTILINE)


@dataclass(frozen=True)
class DiskUse:
    size: int  # This is in bytes.
    problem: str = ""  # This says why some files were not measured.


class _Directory(NamedTuple):
    """A real path with its inode number, which is the same on clusters that share the directory."""

    path: str
    inode: str


def measure(wanted: Mapping[Run, Collection[str]], seconds: int) -> DiskUse:
    """Measure the directories on each machine, for at most `seconds` on each.

    A directory counts once, even if it lies inside another or two machines both have it.
    """
    paths = sorted(set[str]().union(*wanted.values()))
    seen: dict[Run, dict[str, _Directory]] = {}
    problems = []
    for run in wanted:
        try:
            seen[run] = _identify(run, paths, seconds)
        except ClusterError as problem:
            problems.append(str(problem))
    machine_of = {
        found[path]: run for run, found in seen.items() for path in wanted[run] if path in found
    }
    size = 0
    for run, found in seen.items():
        counted = {each.path for each in found.values() if each in machine_of}
        own = [each.path for each, machine in machine_of.items() if machine == run]
        use = _measure(run, _not_inside(own, counted), seconds)
        size += use.size
        problems.append(use.problem)
    return DiskUse(size, " ".join(dict.fromkeys(filter(None, problems))))


def _not_inside(paths: Iterable[str], others: set[str]) -> list[str]:
    return [each for each in paths if others.isdisjoint(set(parents_within("/", each)) - {each})]


def _identify(run: Run, paths: list[str], seconds: int) -> dict[str, _Directory]:
    argv = ("bash", "-c", _IDENTIFY, "bash", *paths)
    reply = run(Command(argv, timeout_seconds=seconds + _SPARE_SECONDS))
    fields = os.fsdecode(reply.stdout).split("\0")[:-1]
    if len(fields) != 2 * len(paths):
        raise Refused(reply.complaint)
    found = zip(paths, fields[::2], fields[1::2], strict=True)
    return {path: _Directory(real, inode.strip()) for path, real, inode in found if real}


def _measure(run: Run, paths: list[str], seconds: int) -> DiskUse:
    if not paths:
        return DiskUse(0)
    argv = ("bash", "-c", _MEASURE, "bash", str(seconds), *paths)
    try:
        reply = run(Command(argv, timeout_seconds=seconds + _SPARE_SECONDS))
    except ClusterError as problem:
        return DiskUse(0, str(problem))
    size = 1024 * sum(map(int, _KIBIBYTES.findall(reply.text)))
    if reply.exit_code == _TIMED_OUT:
        return DiskUse(size, f"Measuring was stopped after {seconds} seconds.")
    if reply.exit_code:
        return DiskUse(size, f"Some files were not measured: {reply.complaint.splitlines()[0]}")
    return DiskUse(size)
