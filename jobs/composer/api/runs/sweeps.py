"""The API's routes that list the tasks of a sweep or any other array, and plot their results."""

from typing import Any, Literal

from ninja import Field, Query, Router, Schema

from jobs.composer import selectors
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.sweeps import json_results, task_listing, task_plot, task_table
from jobs.composer.sweeps.json_results import Cell
from jobs.composer.sweeps.task_columns import MAX_TASKS_READ
from jobs.composer.sweeps.task_plot import PlotChoice, Scale
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.errors import TooLarge
from scheduler.model.states import State

router = Router(tags=["jobs"])

TOO_MANY = f"Results are sorted and plotted for at most {MAX_TASKS_READ:,} tasks."


class TaskOut(Schema):
    number: int
    values: dict[str, str] = Field(description="Those that differ between the tasks")
    state: State | None = Field(description="Null if the scheduler does not say")
    exit_code: int | None
    run: int | None = Field(description="The number of the last run that had this task")
    output: str = Field(description="The absolute path of its output, once there is any")
    last_line: str
    result: dict[str, Cell] = Field(
        description="The JSON object in its last line, flattened. NaN and Infinity are texts"
    )
    results_folder: str = Field(description="Its $results within the job, once that exists")


class PointOut(Schema):
    task: int
    x: float | str
    y: float


class SeriesOut(Schema):
    name: str
    points: list[PointOut]


class PlotOut(Schema):
    x: str = Field(validation_alias="x.key")
    y: str = Field(validation_alias="y.key")
    by: str | None = Field(None, validation_alias="by.key", description="The series' column")
    x_scale: Scale
    y_scale: Scale
    series: list[SeriesOut]
    left_out: int = Field(description="How many tasks have no point")
    summary: str


@router.get("jobs/{int:id}/tasks", response=Items[TaskOut])
def list_tasks(
    request: UserRequest, id: int, window: Query[Window], state: State | None = None, sort: str = ""
) -> Any:
    """List the tasks of a sweep or of a submitted array. Any other job has none.

    `sort` is task, state, exit_code, last_line, or the name of a value or a result. A hyphen before
    it reverses the order.
    """
    job = selectors.get_job(request.user, id)
    sweep = task_table.load(job)
    table, is_whole = task_listing.without_output(job, sweep), task_listing.is_read_whole(sweep)
    key = sort.removeprefix("-")
    if key == "last_line" or (key and key not in table.columns):
        if not is_whole:
            raise TooLarge(TOO_MANY)
        table = task_listing.with_output(job, table, sweep.tasks)
    chosen = (task for task in sweep.tasks if state in (None, task.state))
    page = items(table.in_order(chosen, sort), window)
    if not table.written:
        table = task_listing.with_output(job, table, page["items"])

    def describe(task: Task) -> dict[str, Any]:
        output, names = table.output_of(task), (each.name for each in table.value_columns)
        return {
            "number": task.number,
            "values": {name: task.values[name] for name in names if name in task.values},
            "state": task.state,
            "exit_code": task.latest.outcome.exit_code if task.latest else None,
            "run": task.run.number if task.run else None,
            "output": non_utf8.portable(output.log.place) if output.log else "",
            "last_line": output.last_line,
            "result": {name: json_results.as_strict_json(x) for name, x in output.result.items()},
            "results_folder": output.results,
        }

    return page | {"items": list(map(describe, page["items"]))}


@router.get("jobs/{int:id}/plot", response=PlotOut)
def plot_tasks(
    request: UserRequest,
    id: int,
    x: str = "",
    y: str = "",
    series: str = "",
    x_scale: Literal["", "linear", "log"] = "",
    y_scale: Literal["", "linear", "log"] = "",
) -> Any:
    """Return the points of the plot on the job's page. `series=-` puts all into one series."""
    job = selectors.get_job(request.user, id)
    sweep = task_table.load(job)
    if not task_listing.is_read_whole(sweep):
        raise TooLarge(TOO_MANY)
    return task_plot.make(
        task_listing.whole(job, sweep), PlotChoice(x, y, series, x_scale, y_scale)
    )
