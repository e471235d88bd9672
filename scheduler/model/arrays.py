"""Reads the indices of an array, both from Job Options and from the ids of tasks."""

import re
from dataclasses import dataclass

from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

# Up to 18 digits fit a machine word, which `len(range)` needs.
_NUMBER = r"([0-9]{1,18})"
_RANGE = re.compile(rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER})?)?")
# This matches 12_[5-9%2], 12.[5-9:2], 9[3].head and 9[].head[5-6], or else 12_4, 12.3, 12.4-9 and
# 9-3.head.
_TASKS_IN_ID = re.compile(r".*\[([0-9][^\]]*)\][^\[]*|[0-9]+[_.-]([0-9]+(?:-[0-9]+)?)(?:\..*)?")
_JOB = r"(?P<job>[0-9]{1,18})"
_HOST = r"(?P<host>\.[A-Za-z0-9_][A-Za-z0-9_.-]*)?"
_TASKS = r"(?P<tasks>[0-9][0-9,:%-]*)"
_TASK_NAMES = (
    re.compile(rf"{_JOB}(?P<mark>[_.]){_TASKS}"),  # 12_4, 12_5,6 and 12.5-9:2
    re.compile(rf"{_JOB}(?P<mark>[_.])\[{_TASKS}\]"),  # 12_[5-9%2] and 12.[5-9]
    re.compile(rf"{_JOB}\[{_TASKS}\]{_HOST}"),  # 12[5-9] and 12[4].head
    re.compile(rf"{_JOB}(?:\[\])?{_HOST}\[{_TASKS}\]"),  # 12[].head[5-9]
)
_MAX_COMPARISONS = 100_000


@dataclass(frozen=True)
class ArraySpec:
    """The indices of an array, and its limit on running tasks, as in 1-100%10."""

    ranges: tuple[range, ...]  # They are kept as they were written, so they may overlap.
    limit: int | None = None  # How many tasks may run at once.

    @property
    def count(self) -> int:
        """The number of tasks. An index that is given twice is one task, as in Slurm.

        The count can be too high in two cases: when two ranges that both have a step share an
        index, and when there are too many ranges to compare each with every other.
        """
        solid = (each for each in self.ranges if each.step == 1 or len(each) == 1)
        runs = Indices.union(solid).ranges
        total = sum(map(len, runs))
        with_steps = {each for each in self.ranges if each.step > 1 and len(each) > 1}
        if len(with_steps) * len(runs) > _MAX_COMPARISONS:
            return total + sum(map(len, with_steps))
        for stepped in with_steps:
            total += len(stepped) - sum(_count_within(stepped, run) for run in runs)
        return total


@dataclass(frozen=True)
class TaskName:
    """Some tasks of one array, as a user has written them."""

    job_number: int
    separator: str  # The same as `Adapter.arrays.task_separator`.
    # The server's name with its dot, if the scheduler's ids have one and the user wrote it.
    host: str
    tasks: ArraySpec


def parse_array(text: str) -> ArraySpec:
    """Read `1-100`, `1,3,5`, `0-20:2` or `1-100%10`, without expanding it."""
    indexes, _, limit = text.strip().partition("%")
    if limit and not re.fullmatch(_NUMBER, limit):
        raise ValueError(f"In “{text}”, % must be followed by how many tasks may run at once.")
    ranges = []
    for part in indexes.removeprefix("[").removesuffix("]").removesuffix(",").split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match:
            raise ValueError(
                f"“{text}” is not an array range. Write it like 1-100, 1,3,5, 0-20:2 or 1-100%10."
            )
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first:
            raise ValueError(f"The array range {part} ends before it starts.")
        if step == 0:
            raise ValueError(f"The array range {part} needs a step of 1 or more.")
        ranges.append(range(first, last + 1, step))
    return ArraySpec(tuple(ranges), int(limit or 0) or None)


def array_to_submit(text: str) -> ArraySpec:
    """Read an array as `parse_array` does, but raise `Refused` if it is malformed."""
    try:
        return parse_array(text)
    except ValueError as problem:
        raise Refused(str(problem)) from None


def is_array(text: str) -> bool:
    try:
        return bool(parse_array(text).ranges)
    except ValueError:
        return False


def tasks_in_id(record_id: str) -> tuple[range, ...]:
    """Return the task numbers in the id of a task or a range, on any scheduler.

    The result is empty if the id names none, as the ids of some ranges do not.
    """
    match = _TASKS_IN_ID.fullmatch(record_id)
    spec = match[1] or match[2] if match else ""
    return parse_array(spec).ranges if is_array(spec) else ()


def read_task_name(text: str) -> TaskName | None:
    """Read a word that names tasks in any scheduler's notation, or return None."""
    for notation in _TASK_NAMES:
        if (match := notation.fullmatch(text)) and is_array(match["tasks"]):
            parts = match.groupdict("")
            tasks = parse_array(parts["tasks"])
            return TaskName(int(parts["job"]), parts.get("mark", ""), parts.get("host", ""), tasks)
    return None


def _count_within(stepped: range, run: range) -> int:
    def count_below(end: int) -> int:
        return len(range(stepped.start, min(stepped.stop, end), stepped.step))

    return count_below(run.stop) - count_below(run.start)
