"""The Values tab, in which a user changes the values of a job that was made from a form."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.files import directories, own_folders
from jobs.composer.job_templates import project_manifests, script_values, value_edits
from jobs.composer.models import Job, JobForm
from jobs.composer.parameters.form_values import FormValues
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, go_to, is_from_script
from scheduler.model.errors import ClusterError


@require_http_methods(["GET", "POST"])
@job_action("Change values", only_if=lambda request: "save" in request.GET)
def values(request: UserRequest, job_id: int) -> HttpResponse:
    """Show the Values tab, or save it. A POST without `?save` only previews the typed values."""
    job = selectors.get_job(request.user, job_id)
    is_saving = request.method == "POST" and "save" in request.GET
    form, manifest_problem = script_values.form_of(job), ""
    try:
        form = project_manifests.current_form(job)
    except ClusterError as problem:
        if is_saving:
            raise
        manifest_problem = str(problem)
    edit = value_edits.posted(form, request.POST)
    form_values = script_values.form_values_of(job, form, edit.merged)
    if is_saving and not form_values.problem and not edit.conflicts:
        script_values.save_values(job, form, form_values, edit.changes)
        auditing.done()
        messages.info(request, "The values were saved.")
        return go_to_job_after_uploads(request, job)
    if is_saving:
        auditing.refused(auditing.INVALID if form_values.problem else auditing.CHANGED_ELSEWHERE)
    context = _preview(job, form, form_values) | {
        "form_values": form_values,
        "job_form": form,
        "manifest_problem": manifest_problem,
        "inputs_folder": own_folders.inputs_in(form.own_folder),
        "results_folder": own_folders.results_in(form.own_folder),
        # The fields keep the text that the user sees, even where a change from elsewhere would be
        # saved instead.
        "fields": script_values.form_values_of(job, form, edit.typed).all
        if edit.changed_elsewhere
        else [],
        "is_saving": is_saving,
        "edit": edit,
        "differences": edit.differences({each.name: each.label for each in form.parameters}),
    }
    if is_from_script(request):
        return render(request, "composer/values/form_and_preview.html", context)
    context |= heading_context(job) | {"why_not": script_values.why_not_change(job)}
    return render(request, "composer/values/page.html", context)


def go_to_job_after_uploads(request: UserRequest, *jobs: Job) -> HttpResponse:
    """Send the browser to the last job, once static/composer/values.js has uploaded the files.

    There are several jobs if the form had the steps of a chain.
    """
    response = go_to(request, jobs[-1].get_absolute_url())
    response["Files-At"] = " ".join(reverse("composer:files", args=[job.pk]) for job in jobs)
    return response


def _preview(job: Job, form: JobForm, form_values: FormValues) -> dict[str, Any]:
    cluster = registry.get(job.cluster, job.owner)
    try:
        shell_script = script_values.shell_script_of(job)
        typed, saved = (
            shell_script.with_values(each, cluster, form.own_folder)
            for each in (form_values, script_values.form_values_of(job, form))
        )
        submitted = saved if form.own_folder else shell_script.text
        return {
            "scripts": [(shell_script.path, non_utf8.readable(typed))],
            "differs": submitted != saved,
            "missing_files": script_values.missing_files(
                job, directories.folder_of(job), submitted
            ),
        }
    except ClusterError as problem:
        return {"preview_problem": str(problem)}
