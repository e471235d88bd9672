"""Chooses the points for a plot of one of the tasks' results against a value or another result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from jobs.composer.arrays.job_tasks import Task
from jobs.composer.sweeps import json_results
from jobs.composer.sweeps.json_results import Cell
from jobs.composer.sweeps.task_columns import Column, TaskTable
from scheduler.model.errors import Refused
from scheduler.model.states import State

MAX_SERIES = 12
NO_SERIES = "-"  # No column has this key.
# The last line of a task in any other state may be a step on the way, and not its result.
PLOTTED_STATES = (State.COMPLETED, State.ENDED, None)


class Scale(StrEnum):
    LINEAR = "linear"
    LOG = "log"
    CATEGORY = "category"  # The axis has texts.


@dataclass(frozen=True)
class PlotChoice:
    """The keys of the columns to plot, and the scales. What is empty is chosen for the user."""

    x: str = ""
    y: str = ""
    series: str = ""
    x_scale: str = ""
    y_scale: str = ""


@dataclass(frozen=True)
class Point:
    task: int
    x: float | str
    y: float


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Plot:
    x: Column
    y: Column
    by: Column | None
    x_scale: Scale
    y_scale: Scale
    series: list[Series]
    left_out: int  # This many tasks have no point.

    @property
    def points(self) -> list[Point]:
        return [point for each in self.series for point in each.points]

    @property
    def summary(self) -> str:
        """The plot in words, for those who cannot see it."""
        if not (points := self.points):
            return f"No completed task has a {self.y.label} that fits these axes."
        lowest, highest = (pick(points, key=lambda each: each.y) for pick in (min, max))
        by = f", by {self.by.label}" if self.by else ""
        return (
            f"The plot shows {self.y.label} against {self.x.label}{by}. "
            f"The lowest is {self._place_of(lowest)}. The highest is {self._place_of(highest)}."
        )

    def _place_of(self, point: Point) -> str:
        x, y = map(json_results.as_short_text, (point.x, point.y))
        where = "" if self.x.key == "task" else f", where {self.x.label} is {x}"
        return f"{y}, in task {point.task}{where}"


def x_choices(table: TaskTable) -> list[Column]:
    return [*table.value_columns, table.column("task"), *table.result_columns]


def y_choices(table: TaskTable) -> list[Column]:
    """Return the results that are a number in some task. Without any, there is no plot."""
    tasks = table.sweep.tasks
    return [
        column
        for column in table.result_columns
        if any(_finite(table.cell(task, column)) is not None for task in tasks)
    ]


def series_choices(table: TaskTable) -> list[Column]:
    """Return the columns that sort the tasks into a few groups."""
    tasks = [task for task in table.sweep.tasks if table.output_of(task).result]
    counts = {
        column: len({json_results.as_text(table.cell(task, column)) for task in tasks})
        for column in (*table.value_columns, *table.result_columns)
    }
    return [
        column
        for column, count in counts.items()
        if count <= MAX_SERIES and (column in table.value_columns or 1 < count < len(tasks))
    ]


def make(table: TaskTable, choice: PlotChoice) -> Plot:
    """Return the plot, or refuse if the choice names a column that cannot be plotted so."""
    if not (results := y_choices(table)):
        raise Refused("No task has printed a JSON object with a number as its last line.")
    x, y = _chosen(x_choices(table), choice.x, "x"), _chosen(results, choice.y, "y")
    groups = series_choices(table)
    by = next((each for each in groups if each in table.value_columns and each != x), None)
    if choice.series:
        by = None if choice.series == NO_SERIES else _chosen(groups, choice.series, "series")

    tasks = table.in_order(table.sweep.tasks, x.key)
    tasks = [task for task in tasks if task.state in PLOTTED_STATES]
    x_scale = _x_scale([table.cell(task, x) for task in tasks], choice.x_scale)
    y_scale = Scale.LOG if choice.y_scale == Scale.LOG else Scale.LINEAR

    def point_of(task: Task) -> Point | None:
        cell = table.cell(task, x)
        is_text = x_scale is Scale.CATEGORY
        across = (json_results.as_text(cell) or None) if is_text else _on_axis(cell, x_scale)
        up = _on_axis(table.cell(task, y), y_scale)
        return None if across is None or up is None else Point(task.number, across, up)

    series: dict[str, Series] = {}
    for task in table.in_order(tasks, by.key) if by else tasks:
        if point := point_of(task):
            name = json_results.as_text(table.cell(task, by)) if by else y.label
            series.setdefault(name, Series(name)).points.append(point)
    left_out = len(table.sweep.tasks) - sum(len(each.points) for each in series.values())
    return Plot(x, y, by, x_scale, y_scale, list(series.values()), left_out)


def _chosen(columns: Sequence[Column], key: str, role: str) -> Column:
    for column in columns:
        if key in ("", column.key):
            return column
    known = ", ".join(each.key for each in columns) or "none"
    raise Refused(f"“{key[:100]}” cannot be the plot's {role}. The columns that can are: {known}.")


def _x_scale(cells: Sequence[Cell], wanted: str) -> Scale:
    """Return the scale, which unless chosen is logarithmic if the values were spaced so."""
    numbers = sorted({number for each in cells if (number := _finite(each)) is not None})
    texts = [each for each in cells if isinstance(each, str | bool) and each != ""]
    if any(json_results.as_number(each) is None for each in texts):
        return Scale.CATEGORY
    if wanted in (Scale.LINEAR, Scale.LOG):
        return Scale(wanted)
    if len(numbers) < 3 or numbers[0] <= 0 or numbers[-1] < 10 * numbers[0]:
        return Scale.LINEAR
    ratios = [high / low for low, high in pairwise(numbers)]
    steps = [high - low for low, high in pairwise(numbers)]
    is_geometric = math.log(max(ratios)) * min(steps) < math.log(min(ratios)) * max(steps) / 2
    return Scale.LOG if is_geometric else Scale.LINEAR


def _on_axis(cell: Cell, scale: Scale) -> float | None:
    number = _finite(cell)
    return None if number is None or (scale is Scale.LOG and number <= 0) else number


def _finite(cell: Cell) -> float | None:
    number = json_results.as_number(cell)
    return number if number is not None and math.isfinite(number) else None
