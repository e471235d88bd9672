"""Reads and writes job ids in Slurm's notation, as controls and --dependency take them."""

import re
from dataclasses import dataclass

from scheduler.model.dependencies import After
from scheduler.model.indices import Indices
from scheduler.runner.model.jobs import Condition, Entry

KINDS = {
    "afterok": After.SUCCESS,
    "afterany": After.END,
    "afternotok": After.FAILURE,
    "after": After.START,
}
_NAMES = {after: name for name, after in KINDS.items()}

_RANGE = r"\d{1,10}(?:-\d{1,10}(?::[1-9]\d{0,9})?)?"
_ID = re.compile(
    rf"(\d{{1,18}})(?:_(\d{{1,10}})|_\[({_RANGE}(?:,{_RANGE})*)(?:%\d+)?\])?", re.ASCII
)
_AWAITED = re.compile(r"(\d{1,18})(?:_(?:(\d{1,10})|\*))?", re.ASCII)


@dataclass(frozen=True)
class Selection:
    """A whole job, or some tasks of an array, as an id names them."""

    job_id: int
    ranges: tuple[range, ...] | None  # It is None for the whole job.

    def overlaps(self, tasks: set[int]) -> bool:
        """Tell whether the selection includes any of these tasks, which are one entry's.

        Either side may be very large, so the shorter one is iterated.
        """
        return self.ranges is None or any(
            not tasks.isdisjoint(numbers)
            if len(numbers) < len(tasks)
            else any(task in numbers for task in tasks)
            for numbers in self.ranges
        )


def tasks_of(entry: Entry) -> set[int]:
    """Return the entry's task numbers, which are none for a job that is not an array."""
    return set(entry.tasks or ()) if entry.task is None else {entry.task}


def parse_id(text: str) -> Selection:
    if not (match := _ID.fullmatch(text)):
        raise ValueError(f"{text!r} is not a job id. Ids look like 12, 12_4 or 12_[5-9].")
    indices = match[2] or match[3]
    return Selection(int(match[1]), Indices.parse(indices).ranges if indices else None)


def parse_awaited(after: After, text: str) -> Condition:
    """Read the id of a job or task that another job is to wait for."""
    if not (match := _AWAITED.fullmatch(text)):
        raise ValueError(f"A job cannot wait for “{text}”. Give an id such as 12 or 12_4.")
    return Condition(after, int(match[1]), int(match[2]) if match[2] else None)


def parse_dependencies(text: str) -> tuple[Condition, ...]:
    if "?" in text:
        raise ValueError(
            "The queue on this machine does not support ? in --dependency. "
            "Use commas, and the job waits for all of them."
        )
    conditions = []
    for part in filter(None, text.split(",")):
        kind, *awaited = (f"afterany:{part}" if part[0].isdecimal() else part).split(":")
        if kind.lower() not in KINDS or not awaited:
            raise ValueError(
                f"The queue on this machine does not support --dependency={part}. "
                "Use afterok, afterany, afternotok or after with a job id, as in afterok:12."
            )
        conditions += [parse_awaited(KINDS[kind.lower()], each) for each in awaited]
    return tuple(conditions)


def format_dependency(condition: Condition) -> str:
    return f"{_NAMES[condition.after]}:{condition.id}"
