"""Saving a job as a template, and changing or deleting one's own templates."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from jobs.composer import catalog, manifests, queries
from jobs.composer.forms import TemplateForm
from jobs.pages.responses import UserRequest, cleaned, go_to
from scheduler.workspace.copying import measure


@require_http_methods(["GET", "POST"])
def save_job(request: UserRequest, job_id: int) -> HttpResponse:
    job = queries.get_job(request.user, job_id)
    if request.method == "GET":
        context = {
            "title": "Save as a template",
            "form": TemplateForm(initial={"name": job.name}),
            "job": job,
        }
        return render(request, "composer/template/describe.html", context)
    template_id = catalog.save_job(job, **cleaned(TemplateForm(request.POST)))
    messages.info(request, "The template was saved.")
    query = {"cluster": job.cluster, "template": template_id}
    return go_to(request, reverse("composer:new", query=query))


@require_http_methods(["GET", "POST"])
def describe(request: UserRequest, template_id: str) -> HttpResponse:
    template = catalog.get_own(template_id, request.user)
    if request.method == "GET":
        form = TemplateForm(
            initial={"name": template.manifest.name, "notes": template.manifest.notes}
        )
        return render(
            request, "composer/template/describe.html", {"title": "Name and notes", "form": form}
        )
    manifests.rewrite(template.folder, cleaned(TemplateForm(request.POST)))
    return go_to(request, reverse("composer:template-files", args=[template.id]))


@require_http_methods(["GET", "POST"])
def delete(request: UserRequest, template_id: str) -> HttpResponse:
    template = catalog.get_own(template_id, request.user)
    if request.method == "GET":
        context = {"template": template, "extent": measure(template.folder)}
        return render(request, "composer/template/delete.html", context)
    catalog.delete(template, request.user)
    messages.info(request, f"The template “{template.manifest.name}” was deleted.")
    return go_to(request, reverse("composer:new"))
