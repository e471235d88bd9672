"""The views of a job's tasks: a sweep's table and downloads, and rerunning unfinished tasks."""

from collections import Counter
from collections.abc import Mapping

from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.active.lists import export
from jobs.composer import selectors
from jobs.composer.arrays import attempts, job_tasks
from jobs.composer.audit_subjects import job_action
from jobs.composer.files import directories
from jobs.composer.job_templates import script_values
from jobs.composer.models import JobForm
from jobs.composer.runs import reruns, submission
from jobs.composer.runs.reruns import TaskFilter
from jobs.composer.sweeps import results, task_outputs, task_table
from jobs.composer.sweeps.task_outputs import TaskOutput
from jobs.composer.sweeps.task_table import Sweep
from jobs.composer.views.runs.output import is_growing
from jobs.files.transfers import downloads
from jobs.pages.responses import UserRequest, go_to
from jobs.pages.states import STATE_STYLES
from scheduler.model.errors import ClusterError
from scheduler.model.states import State

PAGE_SIZE = 50


def table(request: UserRequest, job_id: int) -> HttpResponse:
    job, state = selectors.get_job(request.user, job_id), request.GET.get("state", "")
    sweep, problem = Sweep([], {}), ""
    written: dict[int, TaskOutput] = {}
    try:
        sweep = task_table.load(job)
    except ClusterError as error:
        problem = str(error)
    counts = Counter(task.state for task in sweep.tasks)
    shown = [task for task in sweep.tasks if state in ("", task.state)]
    page = Paginator(shown, PAGE_SIZE).get_page(request.GET.get("page"))
    try:
        written = task_outputs.of_tasks(job, list(page))
    except ClusterError as error:
        problem = f"The tasks' output cannot be read. {error}"

    form = JobForm.objects.filter(job=job).first()
    labels = {each.name: each.label for each in form.parameters} if form else {}
    columns, runs = sweep.columns, {task.run for task in sweep.tasks if task.run}
    last_submitted = max((run.created_at for run in runs), default=None)
    in_array = attempts.numbers_in_array(job.options.array)
    context = {
        "job": job,
        "page": page,
        "count": len(sweep.tasks),
        "state": state,
        "states": [(each, counts[each]) for each in STATE_STYLES if counts[each] or each == state],
        "columns": [labels.get(name, name) for name in columns],
        "rows": [
            (
                task,
                [
                    (name, task.values.get(name, ""), name in sweep.outdated_values(task))
                    for name in columns
                ],
                written.get(task.number),
            )
            for task in page
        ],
        "has_several_runs": len(runs) > 1,
        "with_earlier_values": sum(bool(sweep.outdated_values(task)) for task in sweep.tasks),
        "is_narrowed": in_array and {task.number for task in sweep.tasks} - set(in_array),
        "file_parameters": script_values.file_parameters(job),
        "has_results": any(task.has_started for task in sweep.tasks),
        "shares_output": any(map(task_outputs.shares_output_file, runs)),
        "is_outdated": form and last_submitted and form.saved_at > last_submitted,
        "is_changing": bool(problem) or (job.current_run and is_growing(job.state, job.updated_at)),
        "problem": problem,
    }
    return render(request, "composer/runs/task_table.html", context)


def as_csv(request: UserRequest, job_id: int) -> HttpResponseBase:
    job = selectors.get_job(request.user, job_id)
    sweep = task_table.load(job)
    return _csv(sweep, task_outputs.of_tasks(job, sweep.tasks))


def as_zip(request: UserRequest, job_id: int) -> HttpResponseBase:
    job = selectors.get_job(request.user, job_id)
    folder, sweep = directories.existing_folder_of(job), task_table.load(job)
    written = task_outputs.of_tasks(job, sweep.tasks)
    members = results.zip_members(folder, sweep, written, _csv(sweep, written).getvalue())
    return downloads.zip_of(members, "results")


def _csv(sweep: Sweep, written: Mapping[int, TaskOutput]) -> StreamingHttpResponse:
    return export.as_file("tasks", results.headings(sweep), results.rows(sweep, written))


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
