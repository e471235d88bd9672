"""Job ids: 4.head, the array 9[].head, its task 9[3].head, and old Torque's task 9-3.head.

PBS has no id for any set of tasks. Jobdeck's is the array's with the indices: 9[].head[5-6].
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

_ID = re.compile(
    r"(?P<number>[0-9]{1,18})(?:\[(?P<index>[0-9]{0,18})\]|-(?P<old_index>[0-9]{1,18}))?"
    r"(?P<server>\.[A-Za-z0-9_][A-Za-z0-9_.-]*)?"
)
_TASKS = re.compile(r"(.+)\[([0-9][0-9,:-]*)\]")


class JobId(NamedTuple):
    number: str
    server: str  # with its dot, or empty where the site hides it
    task_index: int | None
    has_brackets: bool

    @property
    def submission_id(self) -> str:
        return f"{self.number}{'[]' if self.has_brackets else ''}{self.server}"

    @property
    def is_array(self) -> bool:
        return self.has_brackets and self.task_index is None

    def task(self, indices: int | str) -> str:
        form = "{}[{}]{}" if self.has_brackets else "{}-{}{}"
        return form.format(self.number, indices, self.server)


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def read_id(text: str) -> JobId:
    """Raises `ValueError` if it is no job id."""
    if not (match := _ID.fullmatch(text)):
        raise ValueError(f"“{text}” is not a PBS job id.")
    index = match["index"] or match["old_index"]
    has_brackets = match["index"] is not None
    return JobId(
        match["number"], match["server"] or "", int(index) if index else None, has_brackets
    )


def short_id(job_id: str) -> str:
    """Without the server: 12 or 12[3]."""
    return job_id.partition(".")[0]


def runs(indices: Iterable[int]) -> tuple[range, ...]:
    """The same indices as ranges without a step."""
    found: list[range] = []
    for index in sorted(set(indices)):
        start = found.pop().start if found and found[-1].stop == index else index
        found.append(range(start, index + 1))
    return tuple(found)


def range_id(submission_id: str, indices: Iterable[int]) -> str:
    return f"{submission_id}[{Indices.of(indices)}]"


def read_target(text: str) -> tuple[JobId, tuple[range, ...]]:
    """What an order is for: a job, or an array and some of its tasks. qdel also takes `all`."""
    try:
        if is_id(text) or not (match := _TASKS.fullmatch(text)):
            return read_id(text), ()
        return read_id(match[1]), parse_array(match[2]).ranges
    except ValueError:
        raise Refused(f"“{text}” is not a PBS job id.") from None


def without_steps(ranges: Iterable[range]) -> Iterator[str]:
    """1-3 and 5-9:2 are 1-3, 5, 7 and 9."""
    for each in ranges:
        if each.step == 1 and len(each) > 1:
            yield f"{each[0]}-{each[-1]}"
        else:
            yield from map(str, each)
