"""Job 12, its task 12.3, and its waiting tasks 12.[5-9:2,14]."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from scheduler.arrays import parse_array
from scheduler.errors import Refused
from scheduler.indices import Indices

# Grid Engine takes other text for a job's name or a pattern, and its numbers have 32 bits.
_GREATEST = 2**32 - 1
_JOB = re.compile(r"[1-9][0-9]{0,9}")
_ID = re.compile(r"([0-9]+)(?:\.([0-9]+|\[[0-9,:-]+\]))?")


def is_job(text: str) -> bool:
    return bool(_JOB.fullmatch(text)) and int(text) <= _GREATEST


def tasks(text: str) -> tuple[range, ...]:
    """Read `1,2,6-20:1`, or raise `ValueError`."""
    ranges = parse_array(text).ranges
    if not all(each[0] > 0 and max(each[-1], each.step) <= _GREATEST for each in ranges):
        raise ValueError(f"“{text}” is not a range of tasks.")
    return ranges


def of_range(job: str, ranges: Iterable[range]) -> str:
    return f"{job}.[{Indices(tuple(sorted(ranges, key=lambda each: each.start)))}]"


def covered_by(job_ids: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a job or task is one of these, or in one of their ranges."""
    single = set()
    ranges: dict[str, list[range]] = defaultdict(list)
    for each in job_ids:
        job, _, indices = each.partition(".")
        if indices.startswith("["):
            ranges[job] += tasks(indices)
        else:
            single.add(each)

    def is_covered(job_id: str) -> bool:
        job, _, task = job_id.partition(".")
        return job_id in single or any(int(task or 0) in each for each in ranges[job])

    return is_covered


def for_qdel(job_id: str) -> list[str]:
    """qdel takes one range of tasks in each argument."""
    match = _ID.fullmatch(job_id)
    if not (match and is_job(match[1])):
        raise Refused(f"“{job_id}” is not a Grid Engine job id.")
    if not match[2]:
        return [job_id]
    try:
        return [f"{match[1]}.{Indices((each,))}" for each in tasks(match[2])]
    except ValueError as problem:
        raise Refused(str(problem)) from problem
