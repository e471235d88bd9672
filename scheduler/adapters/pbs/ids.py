"""PBS's ids: job 4.head, array 9[].head, its task 9[3].head, and old Torque's task 9-3.head.

PBS has no id for any set of tasks. Jobdeck's is the array's with the indices: 9[].head[5-6].
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scheduler.adapters.shared.ids import IdSyntax
from scheduler.model.indices import Indices

# Other text is never passed on, since qdel would also take `all`.
SYNTAX = IdSyntax(
    pattern=re.compile(
        r"(?P<job>[0-9]{1,18})(?:\[(?P<index>[0-9]{0,18})\]|-(?P<old_index>[0-9]{1,18}))?"
        r"(?P<server>\.[A-Za-z0-9_][A-Za-z0-9_.-]*)?"
    ),
    invalid="“{}” is not a PBS job id.",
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
        """Spell the id of this array's task, or of a range of its tasks."""
        form = "{}[{}]{}" if self.has_brackets else "{}-{}{}"
        return form.format(self.number, indices, self.server)


def is_id(text: str) -> bool:
    return SYNTAX.pattern.fullmatch(text) is not None


def read_id(text: str) -> JobId:
    """Read the id of a job, an array or one task, or raise `InvalidId`."""
    match = SYNTAX.match(text)
    index = match["index"] or match["old_index"]
    has_brackets = match["index"] is not None
    return JobId(match["job"], match["server"] or "", int(index) if index else None, has_brackets)


def short_id(job_id: str) -> str:
    """Return the id without its server, such as 12 or 12[3]."""
    return job_id.partition(".")[0]


def runs(indices: Iterable[int]) -> tuple[range, ...]:
    """Return the indices as ranges without a step."""
    return Indices.union(range(index, index + 1) for index in indices).ranges


def range_id(submission_id: str, indices: Iterable[int]) -> str:
    return SYNTAX.of_tasks(submission_id, Indices.of(indices))


def read_target(text: str) -> tuple[JobId, tuple[range, ...]]:
    """Read any id, Jobdeck's own for a set of tasks too, as a job and the tasks meant."""
    try:
        if is_id(text) or not (match := _TASKS.fullmatch(text)):
            return read_id(text), ()
        return read_id(match[1]), SYNTAX.read_tasks(match[2])
    except ValueError:
        raise SYNTAX.error(text) from None


def without_steps(ranges: Iterable[range]) -> Iterator[str]:
    """Spell the ranges without steps, so that 1-3 and 5-9:2 become 1-3, 5, 7 and 9."""
    for each in ranges:
        if each.step == 1 and len(each) > 1:
            yield f"{each[0]}-{each[-1]}"
        else:
            yield from map(str, each)
