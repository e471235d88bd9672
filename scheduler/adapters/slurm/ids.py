"""Slurm's ids: job 123, its task 123_4, its waiting tasks 123_[5-9%2], its component 123+1."""

import re
from typing import NamedTuple

from scheduler.adapters.shared.ids import IdSyntax
from scheduler.chunks import in_chunks
from scheduler.model.arrays import parse_array
from scheduler.model.indices import Indices

TASKS_PER_ARGUMENT = 5000
SYNTAX = IdSyntax(
    pattern=re.compile(r"(?P<job>[0-9]+)(?:_\[(?P<tasks>\S*?)\]?|_(?P<task>[0-9]+)|\+[0-9]+)?"),
    invalid="“{}” is not a Slurm job id.",
    job_numbers=range(1, 2**31),  # at any other number, scancel and squeue give up on all ids
    task_indices=range(4_000_001),
    range_form="{job}_[{tasks}]",
)


class JobId(NamedTuple):
    submission_id: str
    is_range: bool = False
    task_count: int = 1


def read_id(text: str) -> JobId:
    """Read an id that Slurm has printed, or raise `InvalidId`."""
    job, tasks = SYNTAX.match(text).group("job", "tasks")
    if tasks is None:
        return JobId(job)
    try:
        return JobId(job, True, parse_array(tasks).count)
    except ValueError:  # a release that ignores SLURM_BITSTR_LEN=0 shortens the range with dots
        return JobId(job, True)


def is_id(text: str) -> bool:
    return bool(SYNTAX.pattern.fullmatch(text))


def for_scancel(text: str) -> list[str]:
    """Spell the id as arguments for scancel, or raise `InvalidId`.

    scancel refuses the steps and limits that squeue prints in a range, as in 7_[1-9:2%2].
    """
    target = SYNTAX.read(text)
    if "[" not in text:
        return [text]
    return [SYNTAX.of_tasks(target.job, piece) for piece in _without_steps(target.tasks)]


def for_scontrol(text: str) -> str:
    """Spell the id as one argument for scontrol, which refuses steps and limits too."""
    if "[" not in text:
        return text
    target = SYNTAX.read(text)
    return SYNTAX.of_tasks(target.job, ",".join(_without_steps(target.tasks)))


def submission_of(text: str) -> str:
    return re.split(r"[_+]", text, maxsplit=1)[0]


def tasks_of(text: str) -> tuple[range, ...]:
    """Return the indices in 7_4, 7_[5-9%2] or scontrol's 7_5-9. Other ids have none."""
    try:
        return parse_array(text.partition("_")[2].strip("[]")).ranges
    except ValueError:
        return ()


def intersection(text: str, other: str) -> str:
    """Return the id of the jobs that both ids stand for, or an empty string if there are none."""
    leader = submission_of(text)
    if leader != submission_of(other):
        return ""
    if other in (leader, text):
        return text
    fewer, more = sorted((tasks_of(text), tasks_of(other)), key=lambda each: sum(map(len, each)))
    shared = Indices.of(n for tasks in fewer for n in tasks if any(n in each for each in more))
    if len(shared) > 1:
        return SYNTAX.of_tasks(leader, shared)
    return f"{leader}_{shared}" if shared else ""


def _without_steps(ranges: tuple[range, ...]) -> list[str]:
    return [
        f"{part[0]}-{part[-1]}" if tasks.step == 1 else ",".join(map(str, part))
        for tasks in ranges
        for part in in_chunks(tasks, TASKS_PER_ARGUMENT)
    ]
