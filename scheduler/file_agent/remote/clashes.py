"""What happens when a name is taken, and the check that there is room."""

import errno
import itertools
import os
import re
from typing import Dict, Iterable, Iterator, Optional, Set

from scheduler.file_agent.remote.progress import FAILED, Progress
from scheduler.file_agent.remote.wire import Problem

# With REPLACE and SKIP, directories of the same name are merged.
FAIL, REPLACE, SKIP, KEEP_BOTH = "fail", "replace", "skip", "keep-both"
TAKEN = "That name is taken."


def numbered_names(name: str) -> Iterator[str]:
    """Yield names such as data-2.tar.gz and data-3.tar.gz, without end."""
    suffix = re.search(r"(?<=.)(\.tar)?\.[A-Za-z][A-Za-z0-9]*\Z|\Z", name)
    assert suffix
    return (f"{name[: suffix.start()]}-{number}{suffix.group()}" for number in itertools.count(2))


def free_name(directory: str, name: str, reserved: Iterable[str] = ()) -> str:
    return next(
        each
        for each in numbered_names(name)
        if not (each in reserved or os.path.lexists(os.path.join(directory, each)))
    )


def plan_names(
    directory: str, wanted: Dict[str, str], clash: str, progress: Progress
) -> Dict[str, str]:
    """Map each key of `wanted` to the name that it gets, and leave out those that get none."""
    planned = {}
    given: Set[str] = set()
    reserved = set(wanted.values())
    for key, name in wanted.items():
        is_taken = name in given or os.path.lexists(os.path.join(directory, name))
        if is_taken and clash == KEEP_BOTH:
            name = free_name(directory, name, reserved)
        elif name in given or (is_taken and clash == FAIL):
            progress.note(name, FAILED, TAKEN)
            continue
        planned[key] = name
        given.add(name)
        reserved.add(name)
    return planned


def refuse_if_too_large(directory: str, size: int, files: int, quota_left: Optional[int]) -> None:
    space = os.statvfs(directory)
    free = space.f_bavail * space.f_frsize if space.f_blocks else size
    if quota_left is not None:
        free = min(free, quota_left)
    if size > free:
        raise Problem(
            f"The disk or your quota is too full: this needs at least {_in_words(size)}, "
            f"and {directory} has room for {_in_words(free)}.",
            errno.ENOSPC,
        )
    if space.f_files and files > space.f_favail:
        raise Problem(
            f"The disk is too full: it has room for only {space.f_favail:,} more files.",
            errno.ENOSPC,
        )


def _in_words(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{round(size / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
