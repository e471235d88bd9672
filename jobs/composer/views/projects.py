"""The page of projects, one project's figures, and the dialogs that change a project."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.composer import audit_subjects
from jobs.composer.projects import disk_use, grouping, summaries
from jobs.composer.projects.forms import ProjectForm
from jobs.pages.responses import UserRequest, cleaned, done, go_to, page_or_fragment


def project_list(request: UserRequest) -> HttpResponse:
    context = {"summaries": summaries.of_projects(grouping.projects_of(request.user))}
    return page_or_fragment(request, "composer/projects/list", context)


def figures(request: UserRequest, project_id: int) -> HttpResponse:
    summary = summaries.of_project(grouping.get(request.user, project_id))
    return render(request, "composer/projects/figures.html", {"summary": summary})


@require_http_methods(["GET", "POST"])
@auditing.action("New project")
def create(request: UserRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "composer/projects/name.html", {"form": ProjectForm()})
    project = grouping.create(request.user, cleaned(ProjectForm(request.POST))["name"])
    auditing.done(audit_subjects.of_project(project))
    return go_to(request, project.get_absolute_url())


@require_http_methods(["GET", "POST"])
@auditing.action("Rename project")
def rename(request: UserRequest, project_id: int) -> HttpResponse:
    project = grouping.get(request.user, project_id)
    if request.method == "GET":
        context = {"form": ProjectForm(initial={"name": project.name}), "project": project}
        return render(request, "composer/projects/name.html", context)
    auditing.about(audit_subjects.of_project(project), detail=f"Renamed from “{project.name}”")
    grouping.rename(project, cleaned(ProjectForm(request.POST))["name"])
    auditing.done(audit_subjects.of_project(project))
    return go_to(request, project.get_absolute_url())


@require_http_methods(["GET", "POST"])
@auditing.action("Delete project")
def delete(request: UserRequest, project_id: int) -> HttpResponse:
    project = grouping.get(request.user, project_id)
    if request.method == "GET":
        context = {"project": project, "count": project.jobs.count()}
        return render(request, "composer/projects/delete.html", context)
    grouping.delete(project)
    auditing.done(audit_subjects.of_project(project))
    messages.info(request, f"The project “{project.name}” was deleted. Its jobs are in My Jobs.")
    return go_to(request, reverse("composer:projects"))


@require_POST
@auditing.exempt("It only looks.")
def measure(request: UserRequest, project_id: int) -> HttpResponse:
    disk_use.request(grouping.get(request.user, project_id))
    return done()
