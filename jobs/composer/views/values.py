"""A job's Values tab, and the table of a sweep's tasks."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from jobs.active import export
from jobs.clusters import registry
from jobs.composer import directories, queries
from jobs.composer.models import Job, JobForm
from jobs.composer.values import edits, filling, outputs, sweeps
from jobs.composer.values.answers import Answers
from jobs.composer.values.outputs import Output
from jobs.composer.values.sweeps import Task
from jobs.composer.views.jobs import heading_context
from jobs.composer.views.output import is_growing
from jobs.pages import names
from jobs.pages.responses import UserRequest, go_to, is_from_script
from jobs.pages.states import LOOKS
from scheduler.errors import ClusterError

PAGE_SIZE = 50


@require_http_methods(["GET", "POST"])
def values(request: UserRequest, job_id: int) -> HttpResponse:
    """A POST without `?save` only shows what the values would do."""
    job = queries.get_job(request.user, job_id)
    form = filling.form_of(job)
    edit = edits.posted(form, request.POST)
    given = filling.answers_of(job, form, edit.merged)
    insists = request.method == "POST" and "save" in request.GET
    if insists and not given.problem and not edit.conflicts:
        filling.change(job, form, given)
        messages.info(request, "The values were saved.")
        return go_to_job_after_uploads(request, job)
    context = _preview(job, form, given) | {
        "answers": given,
        # The fields keep what the user sees in them, also where something else would be saved.
        "fields": filling.answers_of(job, form, edit.typed).all if edit.changed_elsewhere else [],
        "insists": insists,
        "edit": edit,
        "differences": edit.differences({each.name: each.label for each in form.parameters}),
    }
    if is_from_script(request):
        return render(request, "composer/values/filling.html", context)
    context |= heading_context(job) | {"why_not": filling.why_not_change(job)}
    return render(request, "composer/values/page.html", context)


def go_to_job_after_uploads(request: UserRequest, job: Job) -> HttpResponse:
    """static/js/values.js first sends the files that were chosen in the form."""
    response = go_to(request, job.get_absolute_url())
    response["Files-At"] = reverse("composer:files", args=[job.pk])
    return response


def _preview(job: Job, form: JobForm, given: Answers) -> dict[str, Any]:
    cluster = registry.get(job.cluster, job.owner)
    try:
        program = filling.program_of(job)
        return {
            "scripts": [(program.path, names.readable(program.with_values(given, cluster)))],
            "differs": program.text != program.with_values(filling.answers_of(job, form), cluster),
            "missing_files": filling.missing_files(job, directories.folder_of(job), program.text),
        }
    except ClusterError as problem:
        return {"preview_problem": str(problem)}


def tasks(request: UserRequest, job_id: int) -> HttpResponse:
    job, state = queries.get_job(request.user, job_id), request.GET.get("state", "")
    found: list[Task] = []
    written: dict[int, Output] = {}
    problem = ""
    try:
        found = sweeps.tasks_of(job)
    except ClusterError as error:
        problem = str(error)
    counts = Counter(task.state for task in found)
    shown = [task for task in found if state in ("", task.state)]
    page = Paginator(shown, PAGE_SIZE).get_page(request.GET.get("page"))
    try:
        written = outputs.of_tasks(job, list(page))
    except ClusterError as error:
        problem = f"The tasks' output cannot be read. {error}"
    columns, run = _columns(job, found), job.current_run
    context = {
        "job": job,
        "page": page,
        "count": len(found),
        "state": state,
        "states": [(each, counts[each]) for each in LOOKS if counts[each] or each == state],
        "columns": columns.values(),
        "rows": [
            (
                task,
                [(name, task.values.get(name, "")) for name in columns],
                written.get(task.number),
            )
            for task in page
        ],
        "file_parameters": filling.file_parameters(job),
        "has_results": any(each.results for each in written.values()),
        "shares_output": run and outputs.is_shared(run),
        "is_outdated": run
        and JobForm.objects.filter(job=job, saved_at__gt=run.created_at).exists(),
        "is_changing": bool(problem) or (run and is_growing(job.state, job.updated_at)),
        "problem": problem,
    }
    return render(request, "composer/values/tasks.html", context)


def _columns(job: Job, found: Sequence[Task]) -> dict[str, str]:
    """The labels of what is swept, by name."""
    form = JobForm.objects.filter(job=job).first()
    labels = {each.name: each.label for each in form.parameters} if form else {}
    return {name: labels.get(name, name) for task in found for name in task.values}


def tasks_file(request: UserRequest, job_id: int) -> HttpResponseBase:
    job = queries.get_job(request.user, job_id)
    found = sweeps.tasks_of(job)
    written, columns = outputs.of_tasks(job, found), _columns(job, found)
    rows = [
        [
            task.number,
            *(_cell(task.values.get(name, "")) for name in columns),
            task.state or "",
            task.entry.exit_code if task.entry else "",
            _cell(written[task.number].last_line),
        ]
        for task in found
    ]
    return export.as_file("tasks", ["task", *columns, "state", "exit_code", "last_line"], rows)


def _cell(text: str) -> str | Decimal:
    """As text, a negative number would be marked as not being a formula."""
    is_negative = re.fullmatch(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?", text)
    return Decimal(text) if is_negative else names.readable(text)
