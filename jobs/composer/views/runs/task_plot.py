"""The plot below a table of tasks, whose axes are chosen in the page's address."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from jobs.composer.sweeps import task_plot
from jobs.composer.sweeps.task_columns import Column, TaskTable
from jobs.composer.sweeps.task_plot import NO_SERIES, PlotChoice
from jobs.pages.responses import UserRequest


def plot_context(request: UserRequest, table: TaskTable) -> dict[str, Any]:
    """Return the context of the plot, or nothing if no task has printed a number."""
    if not (y_choices := task_plot.y_choices(table)):
        return {}
    x_choices, series_choices = task_plot.x_choices(table), task_plot.series_choices(table)

    def known(name: str, columns: Sequence[Column], *others: str) -> str:
        """An old address may name a column that the tasks no longer have."""
        key = request.GET.get(name, "")
        return key if key in (*others, *(each.key for each in columns)) else ""

    choice = PlotChoice(
        x=known("x", x_choices),
        y=known("y", y_choices),
        series=known("series", series_choices, NO_SERIES),
        x_scale=request.GET.get("x_scale", ""),
        y_scale=request.GET.get("y_scale", ""),
    )
    plot = task_plot.make(table, choice)
    drawing = {
        "x": {"label": plot.x.label, "scale": plot.x_scale},
        "y": {"label": plot.y.label, "scale": plot.y_scale},
        "by": plot.by.label if plot.by else "",
        "series": list(map(asdict, plot.series)),
    }
    return {
        "plot": plot,
        "drawing": json.dumps(drawing),
        "x_choices": x_choices,
        "y_choices": y_choices,
        "series_choices": series_choices,
        "no_series": NO_SERIES,
    }
