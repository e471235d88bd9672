"""The API's route that lists the tasks of a sweep."""

from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.composer import selectors
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.sweeps import task_outputs, task_table
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.states import State

router = Router(tags=["jobs"])


class TaskOut(Schema):
    number: int
    values: dict[str, str] = Field(description="Those that differ between the tasks")
    state: State | None = Field(description="Null if the scheduler does not say")
    exit_code: int | None
    run: int | None = Field(description="The number of the last run that had this task")
    output: str = Field(description="The absolute path of its output, once there is any")
    last_line: str


@router.get("jobs/{int:id}/tasks", response=Items[TaskOut])
def list_tasks(request: UserRequest, id: int, window: Query[Window]) -> Any:
    """List the tasks of a sweep. The list is empty if the job is not a sweep."""
    job = selectors.get_job(request.user, id)
    sweep = task_table.load(job) if task_table.is_sweep(job) else task_table.Sweep([], {})
    page, columns = items(list(sweep.tasks), window), sweep.columns
    written = task_outputs.of_tasks(job, page["items"])

    def describe(task: Task) -> dict[str, Any]:
        log = written[task.number].log
        return {
            "number": task.number,
            "values": {name: task.values[name] for name in columns if name in task.values},
            "state": task.state,
            "exit_code": task.latest.outcome.exit_code if task.latest else None,
            "run": task.run.number if task.run else None,
            "output": non_utf8.portable(log.place) if log else "",
            "last_line": written[task.number].last_line,
        }

    return page | {"items": list(map(describe, page["items"]))}
