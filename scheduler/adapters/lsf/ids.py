"""Ids: job 12, its task 12[3], and its waiting tasks 12[4-9,11].

To bkill, job 0 is every job of the user, and index 0 is the whole array. So only numbers that
cannot be read as 0, even by overflowing, are ever passed on.
"""

import re

from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

LARGEST = 2**31 - 1
RANGES_PER_ARGUMENT = 50

_NUMBER = "[1-9][0-9]{0,9}"
_RANGE = rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER})?)?"
_ID = re.compile(rf"{_NUMBER}(?:\[{_RANGE}(?:,{_RANGE})*\])?")


def is_valid(job_id: str) -> bool:
    numbers = re.findall("[0-9]+", job_id)
    return bool(_ID.fullmatch(job_id)) and all(int(each) <= LARGEST for each in numbers)


def is_submission(job_id: str) -> bool:
    return is_valid(job_id) and "[" not in job_id


def complaint(job_id: str) -> str:
    return f"“{job_id}” is not the id of an LSF job."


def submission_of(job_id: str) -> str:
    return job_id.partition("[")[0]


def indices_of(job_id: str) -> Indices | None:
    """None for a job outside an array, and for a whole array."""
    indices = _checked(job_id).removesuffix("]").partition("[")[2]
    return Indices.parse(indices) if indices else None


def first_index(job_id: str) -> int:
    """0 outside an array, as in LSB_JOBINDEX."""
    return int(match[1]) if (match := re.search(r"\[([0-9]+)", job_id)) else 0


def of_range(submission_id: str, indices: Indices) -> str:
    """Even a range of one task differs from that task's own id."""
    text = f"{indices}-{indices}" if len(indices) == 1 else str(indices)
    return f"{submission_id}[{text}]"


def first_task(job_id: str) -> str:
    """The id itself, unless it is a range's."""
    return re.sub(r"[-,].*", "]", _checked(job_id))


def for_bkill(job_id: str) -> list[str]:
    submission_id, _, indices = _checked(job_id).removesuffix("]").partition("[")
    if not indices:
        return [submission_id]
    ranges = indices.split(",")
    starts = range(0, len(ranges), RANGES_PER_ARGUMENT)
    return [f"{submission_id}[{','.join(ranges[at : at + RANGES_PER_ARGUMENT])}]" for at in starts]


def _checked(job_id: str) -> str:
    if not is_valid(job_id):
        raise Refused(complaint(job_id))
    return job_id
