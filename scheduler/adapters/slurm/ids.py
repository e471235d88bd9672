"""Job ids: 123, the array task 123_4, the waiting tasks 123_[5-9%2], the component 123+1."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

TASKS_PER_ARGUMENT = 5000
HIGHEST_INDEX = 4_000_000
HIGHEST_NUMBER = 2**31 - 1  # at a greater one, or 0, scancel and squeue give up on all ids

_ID = re.compile(r"([0-9]+)(?:_\[(\S*)|[_+][0-9]+)?")


class JobId(NamedTuple):
    submission_id: str
    is_range: bool = False
    task_count: int = 1


def read_id(text: str) -> JobId:
    """Raises `ValueError` if it is no job id."""
    match = _ID.fullmatch(text)
    if not match:
        raise ValueError(f"“{text}” is not a Slurm job id.")
    if match[2] is None:
        return JobId(match[1])
    try:
        return JobId(match[1], True, parse_array(match[2].removesuffix("]")).count)
    except ValueError:  # shortened with dots, by a release that ignores SLURM_BITSTR_LEN=0
        return JobId(match[1], True)


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def for_scancel(text: str) -> Iterator[str]:
    """scancel refuses the steps and limits that squeue prints in a range, as in 7_[1-9:2%2]."""
    try:
        submission_id, is_range, _ = read_id(text)
        ranges = parse_array(text.partition("[")[2].removesuffix("]")).ranges if is_range else ()
    except ValueError:
        raise Refused(f"“{text}” is not a Slurm job id.") from None
    fits = all(tasks[-1] <= HIGHEST_INDEX for tasks in tasks_of(text))
    if not fits or not 0 < int(submission_id[:20]) <= HIGHEST_NUMBER:
        raise Refused(f"“{text}” is not a Slurm job id.")
    if not is_range:
        yield text
    for tasks in ranges:
        for start in range(0, len(tasks), TASKS_PER_ARGUMENT):
            part = tasks[start : start + TASKS_PER_ARGUMENT]
            listed = f"{part[0]}-{part[-1]}" if part.step == 1 else ",".join(map(str, part))
            yield f"{submission_id}_[{listed}]"


def for_scontrol(text: str) -> str:
    """Likewise, but a range stays in one piece."""
    if "[" not in text:
        return text
    pieces = (each.partition("[")[2].removesuffix("]") for each in for_scancel(text))
    return f"{submission_of(text)}_[{','.join(pieces)}]"


def submission_of(text: str) -> str:
    return re.split(r"[_+]", text, maxsplit=1)[0]


def tasks_of(text: str) -> tuple[range, ...]:
    """The indices in 7_4, 7_[5-9%2] or scontrol's 7_5-9. Other ids have none."""
    try:
        return parse_array(text.partition("_")[2].strip("[]")).ranges
    except ValueError:
        return ()


def cut(text: str, other: str) -> str:
    """An id for what both ids stand for; empty if they have nothing in common."""
    leader = submission_of(text)
    if leader != submission_of(other):
        return ""
    if other in (leader, text):
        return text
    fewer, more = sorted((tasks_of(text), tasks_of(other)), key=lambda each: sum(map(len, each)))
    shared = Indices.of(n for tasks in fewer for n in tasks if any(n in each for each in more))
    if len(shared) > 1:
        return f"{leader}_[{shared}]"
    return f"{leader}_{shared}" if shared else ""
