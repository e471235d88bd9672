"""The views of a job's tasks: their table and downloads, and rerunning unfinished tasks."""

from collections import Counter

from django.core.paginator import Page, Paginator
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.active.lists import export
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.arrays import attempts, job_tasks
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.audit_subjects import job_action
from jobs.composer.files import directories
from jobs.composer.job_templates import script_values
from jobs.composer.models import JobForm
from jobs.composer.runs import reruns, submission
from jobs.composer.runs.reruns import TaskFilter
from jobs.composer.sweeps import json_results, results, task_listing, task_logs, task_table
from jobs.composer.sweeps.task_columns import MAX_TASKS_READ, Column, TaskTable
from jobs.composer.sweeps.task_table import Sweep
from jobs.composer.views.runs.output import is_growing
from jobs.composer.views.runs.task_plot import plot_context
from jobs.files.transfers import downloads
from jobs.pages.responses import UserRequest, go_to
from jobs.pages.states import STATE_STYLES
from scheduler.model.errors import ClusterError
from scheduler.model.states import State

PAGE_SIZE = 50
TASKS_A_SECOND = 500  # A larger table takes longer to read, so it is refreshed less often.


def table(request: UserRequest, job_id: int) -> HttpResponse:
    job, state = selectors.get_job(request.user, job_id), request.GET.get("state", "")
    sweep, problem = Sweep([], {}), ""
    try:
        sweep = task_table.load(job)
    except ClusterError as error:
        problem = str(error)
    listed, is_whole = task_listing.without_output(job, sweep), task_listing.is_read_whole(sweep)
    runs = {task.run for task in sweep.tasks if task.run}
    lacks_numbers = False
    try:
        to_read = sweep.tasks if is_whole else list(_page(request, listed))
        listed = task_listing.with_output(job, listed, to_read)
        is_unread = not (sweep.columns or any(each.log for each in listed.written.values()))
        lacks_numbers = is_unread and any(
            task_logs.lacks_task_numbers(connections.connect(run.cluster, job.owner), run)
            for run in runs
            if run.scheduler_id
        )
    except ClusterError as error:
        problem = f"The tasks' output cannot be read. {error}"
    sortable = listed if is_whole else task_listing.without_output(job, sweep)
    page, sort = _page(request, sortable), _sort_in(request, sortable)

    def heading(column: Column) -> dict[str, str]:
        direction = {column.key: "ascending", f"-{column.key}": "descending"}.get(sort, "")
        next_sort = f"-{column.key}" if direction == "ascending" else column.key
        return {
            "label": column.label,
            "direction": direction,
            "next_sort": next_sort if column.key in sortable.columns else "",
        }

    counts = Counter(task.state for task in sweep.tasks)
    form = JobForm.objects.filter(job=job).first()
    last_submitted = max((run.created_at for run in runs), default=None)
    in_array = attempts.numbers_in_array(job.options.array)
    has_lines = not listed.result_columns or any(
        each.last_line and not each.is_line_the_result for each in listed.written.values()
    )
    is_changing = problem or (job.current_run and is_growing(job.state, job.updated_at))
    context = {
        "job": job,
        "page": page,
        "count": len(sweep.tasks),
        "state": state,
        "sort": request.GET.get("sort") and sort,
        "states": [(each, counts[each]) for each in STATE_STYLES if counts[each] or each == state],
        "task_heading": heading(listed.column("task")),
        "state_heading": heading(listed.column("state")),
        "value_headings": list(map(heading, listed.value_columns)),
        "result_headings": list(map(heading, listed.result_columns)),
        "rows": [_row(listed, task) for task in page],
        "has_lines": has_lines,
        "column_count": len(listed.columns) - 1 + has_lines + (len(runs) > 1),
        "has_several_runs": len(runs) > 1,
        "with_earlier_values": sum(bool(sweep.outdated_values(task)) for task in sweep.tasks),
        "is_narrowed": sweep.columns
        and in_array
        and {task.number for task in sweep.tasks} - set(in_array),
        "file_parameters": script_values.file_parameters(job),
        "has_results": any(task.has_started for task in sweep.tasks),
        "shares_output": any(map(task_logs.shares_output_file, runs)),
        "lacks_numbers": lacks_numbers,
        "results_left_out": listed.results_left_out,
        "too_long": sum(each.is_result_too_long for each in listed.written.values()),
        "most_bytes": json_results.MAX_LINE_BYTES,
        "most_tasks": 0 if is_whole else MAX_TASKS_READ,
        "is_outdated": form and last_submitted and form.saved_at > last_submitted,
        "refresh_seconds": min(max(2, len(sweep.tasks) // TASKS_A_SECOND), 30)
        if is_changing
        else 30,
        "problem": problem,
        **(plot_context(request, listed) if is_whole else {}),
    }
    return render(request, "composer/runs/task_table.html", context)


def _sort_in(request: UserRequest, listed: TaskTable) -> str:
    """Return the order that the address asks for, unless its column is not there (yet)."""
    sort = request.GET.get("sort", "")
    return sort if sort.removeprefix("-") in listed.columns else "task"


def _chosen_tasks(request: UserRequest, listed: TaskTable) -> list[Task]:
    state = request.GET.get("state", "")
    shown = (task for task in listed.sweep.tasks if state in ("", task.state))
    return listed.in_order(shown, _sort_in(request, listed))


def _page(request: UserRequest, listed: TaskTable) -> "Page[Task]":
    return Paginator(_chosen_tasks(request, listed), PAGE_SIZE).get_page(request.GET.get("page"))


def _row(listed: TaskTable, task: Task) -> tuple[object, ...]:
    outdated = listed.sweep.outdated_values(task)
    values = [
        (each.name, task.values.get(each.name, ""), each.name in outdated)
        for each in listed.value_columns
    ]
    cells = (listed.cell(task, each) for each in listed.result_columns)
    texts = [(json_results.as_short_text(cell), json_results.as_text(cell)) for cell in cells]
    return task, values, texts, listed.output_of(task)


def as_csv(request: UserRequest, job_id: int) -> HttpResponseBase:
    job = selectors.get_job(request.user, job_id)
    return _csv(request, task_listing.whole(job, task_table.load(job)))


def as_zip(request: UserRequest, job_id: int) -> HttpResponseBase:
    job = selectors.get_job(request.user, job_id)
    folder, listed = (
        directories.existing_folder_of(job),
        task_listing.whole(job, task_table.load(job)),
    )
    members = results.zip_members(
        folder, listed.sweep, listed.written, _csv(request, listed).getvalue()
    )
    return downloads.zip_of(members, "results")


def _csv(request: UserRequest, listed: TaskTable) -> StreamingHttpResponse:
    rows = results.rows(listed, _chosen_tasks(request, listed))
    return export.as_file("tasks", results.headings(listed), rows)


@require_http_methods(["GET", "POST"])
@job_action("Submit")
def unfinished(request: UserRequest, job_id: int) -> HttpResponse:
    """Show how many tasks have not completed, or run them again on a POST.

    With `?only_failed`, a POST runs only the tasks that have failed.
    """
    job = selectors.get_job(request.user, job_id)
    if request.method == "POST":
        task_filter = TaskFilter.FAILED if "only_failed" in request.GET else TaskFilter.UNFINISHED
        reruns.request(job, reruns.numbers_of(job, task_filter))
        return go_to(request, job.get_absolute_url())

    tasks = job_tasks.tasks_of(job) if reruns.is_offered(job.cluster) else []
    failed, left = (
        sum(map(task_filter.matches, tasks))
        for task_filter in (TaskFilter.FAILED, TaskFilter.UNFINISHED)
    )
    run = job.current_run
    # “Why it failed” has the button for the failed tasks, if the current run has any.
    is_offered_above = run and run.entry_key and State.FAILED in (run.state, *run.task_counts)
    context = {
        "job": job,
        "count": len(tasks),
        "left": left,
        "failed": 0 if is_offered_above else failed,
        "has_others": left > failed,
        "why_not": submission.why_not_submit(job),
    }
    return render(request, "composer/runs/unfinished_tasks.html", context)
