"""Job ids: 123, the array task 123_4, the waiting tasks 123_[5-9%2], the component 123+1."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler.arrays import parse_array
from scheduler.errors import Refused

TASKS_PER_ARGUMENT = 5000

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


def for_scancel(text: str) -> Iterator[str]:
    """scancel refuses the steps and limits that squeue prints in a range, as in 7_[1-9:2%2]."""
    try:
        submission_id, is_range, _ = read_id(text)
        ranges = parse_array(text.partition("[")[2].removesuffix("]")).ranges if is_range else ()
    except ValueError:
        raise Refused(f"“{text}” is not a Slurm job id.") from None
    if not is_range:
        yield text
    for tasks in ranges:
        for start in range(0, len(tasks), TASKS_PER_ARGUMENT):
            part = tasks[start : start + TASKS_PER_ARGUMENT]
            listed = f"{part[0]}-{part[-1]}" if part.step == 1 else ",".join(map(str, part))
            yield f"{submission_id}_[{listed}]"
