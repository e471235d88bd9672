"""LSF's ids: job 12, its task 12[3], and its waiting tasks 12[4-9,11].

To bkill, job 0 is every job of the user, and index 0 is the whole array. So only numbers that
cannot be read as 0, even by overflowing, are ever passed on.
"""

import re

from scheduler.adapters.shared.ids import IdSyntax
from scheduler.chunks import in_chunks
from scheduler.model.indices import Indices

RANGES_PER_ARGUMENT = 50

_NUMBER = "[1-9][0-9]{0,9}"
_RANGE = rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER})?)?"
SYNTAX = IdSyntax(
    pattern=re.compile(rf"(?P<job>{_NUMBER})(?:\[(?P<tasks>{_RANGE}(?:,{_RANGE})*)\])?"),
    invalid="“{}” is not the id of an LSF job.",
    job_numbers=range(1, 2**31),
    task_indices=range(1, 2**31),
)


def submission_of(job_id: str) -> str:
    return job_id.partition("[")[0]


def first_index(job_id: str) -> int:
    """Return the index of the id's first task. Outside an array it is 0, as in LSB_JOBINDEX."""
    return int(match[1]) if (match := re.search(r"\[([0-9]+)", job_id)) else 0


def of_range(submission_id: str, indices: Indices) -> str:
    """Spell the id of waiting tasks. Even a range of one task differs from that task's own id."""
    return SYNTAX.of_tasks(submission_id, f"{indices}-{indices}" if len(indices) == 1 else indices)


def first_task(job_id: str) -> str:
    """Return the id of a range's first task. Any other valid id is returned as it is."""
    target = SYNTAX.read(job_id)
    return SYNTAX.of_tasks(target.job, target.tasks[0].start) if target.tasks else job_id


def for_bkill(job_id: str) -> list[str]:
    """Spell the id as arguments for bkill and its like, or raise `InvalidId`."""
    target = SYNTAX.read(job_id)
    if not target.tasks:
        return [target.job]
    batches = in_chunks(SYNTAX.match(job_id)["tasks"].split(","), RANGES_PER_ARGUMENT)
    return [SYNTAX.of_tasks(target.job, ",".join(ranges)) for ranges in batches]
