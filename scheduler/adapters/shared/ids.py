"""How an adapter describes its job ids, so that only safe ones are passed to its programs.

A scheduler's programs may read other text as a job's name, a user's name or a pattern, and 0 or a
number that overflows as "all jobs".
"""

import re
from dataclasses import dataclass

from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused

MAX_DIGITS = 20  # digits


class InvalidId(Refused, ValueError):
    """The text is not a job id. An order refuses that job, and a listing skips its entry."""


@dataclass(frozen=True)
class Target:
    """The job that an id names, and the tasks of it. Without tasks, the whole job is meant."""

    job: str
    tasks: tuple[range, ...] = ()

    @property
    def only_task(self) -> int | None:
        return self.tasks[0][0] if len(self.tasks) == 1 == len(self.tasks[0]) else None

    def has(self, task: int) -> bool:
        return not self.tasks or any(task in each for each in self.tasks)


@dataclass(frozen=True, kw_only=True)
class IdSyntax:
    """The form of one scheduler's job ids, and the numbers that they may have."""

    # `read` takes the job's number from the group `job`, and its tasks from the group `task` (one
    # index) or `tasks` (such as 5-9:2,14).
    pattern: re.Pattern[str]
    # The sentence for any other text, which replaces the {}.
    invalid: str
    job_numbers: range = range(10**MAX_DIGITS)
    task_indices: range = range(10**MAX_DIGITS)
    # The id of several tasks of an array.
    range_form: str = "{job}[{tasks}]"
    # A mistake in the tasks gets a sentence of its own, in place of `invalid`.
    explains_tasks: bool = False

    def match(self, text: str) -> re.Match[str]:
        """Match the form of an id without checking its numbers, or raise `InvalidId`."""
        if not (match := self.pattern.fullmatch(text)):
            raise self.error(text)
        return match

    def read(self, text: str) -> Target:
        """Return the job and the tasks that the id names, or raise `InvalidId`."""
        parts = self.match(text).groupdict()
        if len(parts["job"]) > MAX_DIGITS or int(parts["job"]) not in self.job_numbers:
            raise self.error(text)
        # Empty brackets are a mistake, and must never stand for the whole job.
        tasks = parts.get("task") or parts.get("tasks")
        try:
            return Target(parts["job"], () if tasks is None else self.read_tasks(tasks))
        except ValueError as problem:
            raise InvalidId(str(problem)) if self.explains_tasks else self.error(text) from None

    def read_tasks(self, text: str) -> tuple[range, ...]:
        """Read indices such as `1,2,6-20:2`, or raise `ValueError`."""
        ranges = parse_array(text).ranges
        for each in ranges:
            if not all(n in self.task_indices for n in (each.start, each.stop - 1, each.step)):
                raise ValueError(f"“{text}” is not a range of tasks.")
        return ranges

    def is_valid(self, text: str) -> bool:
        try:
            self.read(text)
        except InvalidId:
            return False
        return True

    def is_submission(self, text: str) -> bool:
        """Tell whether the text is the id of a job or a whole array, and not of any task."""
        return self.is_valid(text) and self.match(text)["job"] == text

    def of_tasks(self, job: str, tasks: object) -> str:
        """Spell the id of these tasks of an array."""
        return self.range_form.format(job=job, tasks=tasks)

    def error(self, text: str) -> InvalidId:
        return InvalidId(self.invalid.format(text))
