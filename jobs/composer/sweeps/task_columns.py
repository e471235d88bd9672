"""The columns of a table of tasks, and the order of its rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from jobs.composer.arrays.job_tasks import Task
from jobs.composer.sweeps import json_results
from jobs.composer.sweeps.json_results import Cell
from jobs.composer.sweeps.task_outputs import TaskOutput
from jobs.composer.sweeps.task_table import Sweep
from scheduler.model.errors import Refused

MAX_RESULT_COLUMNS = 40
# The output of a larger array is read a page at a time, so its results cannot be sorted or plotted.
MAX_TASKS_READ = 5000
OWN_KEYS = ("task", "state", "exit_code", "last_line")


class Source(StrEnum):
    TASK = "task"
    VALUE = "value"
    RESULT = "result"


@dataclass(frozen=True)
class Column:
    source: Source
    name: str
    # This names the column in addresses and the API. It is `name`, unless another column has that.
    key: str
    label: str


@dataclass(frozen=True)
class TaskTable:
    """A job's tasks with the output that has been read, which may be that of only some of them."""

    sweep: Sweep
    written: Mapping[int, TaskOutput]
    labels: Mapping[str, str]  # These are the form's labels, by the names of its parameters.

    @cached_property
    def value_columns(self) -> list[Column]:
        return [
            Column(
                Source.VALUE,
                name,
                f"value.{name}" if name in OWN_KEYS else name,
                self.labels.get(name, name),
            )
            for name in self.sweep.columns
        ]

    @cached_property
    def result_columns(self) -> list[Column]:
        taken = {*OWN_KEYS, *(each.key for each in self.value_columns)}
        columns = []
        for name in self._result_names[:MAX_RESULT_COLUMNS]:
            key = name
            while key in taken or not key or key.startswith("-"):
                key = f"result.{key}"
            taken.add(key)
            columns.append(Column(Source.RESULT, name, key, key))
        return columns

    @property
    def results_left_out(self) -> int:
        return len(self._result_names[MAX_RESULT_COLUMNS:])

    @cached_property
    def _result_names(self) -> list[str]:
        """The names in the tasks' results, except those that only repeat a swept value."""
        names: dict[str, bool] = {}
        values = {each.name for each in self.value_columns}
        for task in self.sweep.tasks:
            for name, cell in self.output_of(task).result.items():
                is_repeated = name in values and _is_same(cell, task.values.get(name))
                names[name] = names.get(name, True) and is_repeated
        return [name for name, is_repeated in names.items() if not is_repeated]

    @cached_property
    def columns(self) -> dict[str, Column]:
        """All columns by their keys."""
        own = (Column(Source.TASK, key, key, key.capitalize()) for key in OWN_KEYS)
        return {each.key: each for each in (*own, *self.value_columns, *self.result_columns)}

    def column(self, key: str) -> Column:
        if key not in self.columns:
            known = ", ".join(self.columns)
            raise Refused(f"The tasks have no column “{key[:100]}”. They have {known}.")
        return self.columns[key]

    def output_of(self, task: Task) -> TaskOutput:
        return self.written.get(task.number) or TaskOutput()

    def cell(self, task: Task, column: Column) -> Cell:
        if column.source is Source.VALUE:
            return task.values.get(column.name)
        if column.source is Source.RESULT:
            return self.output_of(task).result.get(column.name)
        own: dict[str, Cell] = {
            "task": task.number,
            "state": task.state,
            "exit_code": task.latest.outcome.exit_code if task.latest else None,
            "last_line": self.output_of(task).last_line,
        }
        return own[column.name]

    def in_order(self, tasks: Iterable[Task], sort: str) -> list[Task]:
        """Return the tasks sorted by a column's key, or in reverse if a hyphen precedes it.

        Either way numbers come first, then texts, and last the tasks that have NaN or no value.
        """
        column, is_reversed = self.column(sort.removeprefix("-") or "task"), sort.startswith("-")
        cells = [(self.cell(task, column), task) for task in tasks]
        return list(_sorted(cells, is_reversed))


def _sorted(cells: Sequence[tuple[Cell, Task]], is_reversed: bool) -> Iterator[Task]:
    numbers, texts, others = [], [], []
    for cell, task in cells:
        if (number := json_results.as_number(cell)) is not None:
            numbers.append((number, task))
        elif cell in (None, "") or isinstance(cell, float):
            others.append(task)
        else:
            texts.append((json_results.as_text(cell).casefold(), task))
    yield from (task for _, task in sorted(numbers, key=lambda x: x[0], reverse=is_reversed))
    yield from (task for _, task in sorted(texts, key=lambda x: x[0], reverse=is_reversed))
    yield from others


def _is_same(cell: Cell, value: str | None) -> bool:
    number = json_results.as_number(cell)
    return cell == value or (number is not None and number == json_results.as_number(value))
