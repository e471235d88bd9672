"""The dialogs that make a new job from a directory, or from a script, on a cluster."""

import posixpath
from typing import Any

from django.conf import settings
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects
from jobs.composer.jobs import creation, existing_directories
from jobs.composer.jobs.existing_directories import ExistingDirectory
from jobs.composer.jobs.forms import DirectoryForm
from jobs.composer.models import Job, JobForm
from jobs.composer.projects import grouping
from jobs.composer.projects.forms import chosen_project
from jobs.composer.runs import submission
from jobs.composer.views.new_job import copied_files
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, go_to
from scheduler.model.errors import ClusterError, NotFound, TooLarge


@require_http_methods(["GET", "POST"])
@auditing.action("New job")
def from_directory(request: UserRequest) -> HttpResponse:
    user = request.user
    initial = {"cluster": request.GET.get("cluster") or creation.default_cluster(user).id}
    if path := request.GET.get("path"):
        initial |= {"path": path, "way": "in-place"}
    form = DirectoryForm(request.POST or None, registry.usable_by(user), initial=initial)
    completions = reverse("files:browse", args=["-"]) + "complete/?files"
    form.fields["path"].widget.attrs |= {
        "data-complete": completions,
        "data-cluster-input": "id_cluster",
    }
    form.fields["cluster"].widget.attrs["class"] = "dialog-choice"
    context: dict[str, Any] = {
        "form": form,
        "way": form["way"].value(),
        "copy_limit": settings.COPY_LIMIT_BYTES,
    }
    if form.is_valid():
        existing = _chosen(request, request.POST)
        if _is_choice_shown(request.POST) or not _is_in_a_subfolder(existing):
            return _create(request, existing, form.cleaned_data)
        # The user was quicker than the dialog, and has not been asked where the script is to run.
        context |= _details(request, request.POST)
    auditing.refused(auditing.INVALID)
    return render(request, "composer/new_job/directory.html", context)


def _create(request: UserRequest, existing: ExistingDirectory, typed: Any) -> HttpResponse:
    copy = typed["way"] == "copy" and "in_place" not in request.POST
    choice = copied_files.posted(request, _files_key(existing)) if copy else None
    project = chosen_project(request.GET, request.user)
    try:
        job = creation.from_directory(
            request.user, existing, copy=copy, name=typed["name"], choice=choice
        )
    except TooLarge as problem:
        auditing.refused("It was too large to copy.")
        response = render(request, "composer/new_job/too_large.html", {"problem": str(problem)})
        response["HX-Retarget"] = "#too-large"  # The rest of the dialog keeps its ticks.
        return response
    grouping.add_new_job(job, project)
    auditing.done(audit_subjects.of_job(job))
    copied_files.tell_of_left_out(request, job)
    return go_to(request, _first_page_of(job))


def _first_page_of(job: Job) -> str:
    has_form = JobForm.objects.filter(job=job).exists()
    return reverse("composer:values", args=[job.pk]) if has_form else job.get_absolute_url()


def details(request: UserRequest) -> HttpResponse:
    """Show the part of the dialog that follows the typed path: its scripts, and how to use it."""
    context = {"way": request.GET.get("way", "copy"), "copy_limit": settings.COPY_LIMIT_BYTES}
    if request.GET.get("path", "").strip():
        context |= _details(request, request.GET)
    return render(request, "composer/new_job/directory_details.html", context)


def _details(request: UserRequest, data: QueryDict) -> dict[str, Any]:
    context: dict[str, Any] = {}
    try:
        existing = _chosen(request, data)
        if existing.is_path_a_script:
            if not _is_choice_shown(data):
                existing = existing.run_in(existing.project_root)
            context["directories"] = existing.parents
        else:
            context["found"] = existing.found
        script = non_utf8.portable(existing.script)
        query = {"cluster": data["cluster"], "path": existing.folder.root, "script": script}
        context |= {
            "details_key": _details_key(data),
            "directory": existing.folder.root,
            "script": script,
            "files_address": reverse("composer:directory-files", query=query),
        }
        context["manifest"] = existing.manifest
    except ClusterError as problem:
        is_half_typed = isinstance(problem, NotFound) and "directory" not in context
        context["problem"] = "" if is_half_typed else str(problem)
    return context


def files(request: UserRequest) -> HttpResponse:
    """List the files that a copy of the directory would take."""
    existing = _chosen(request, request.GET)
    return copied_files.show(request, _files_key(existing), existing.contents)


def _chosen(request: UserRequest, data: QueryDict) -> ExistingDirectory:
    """Return what the dialog's fields stand for, without choices that were for an earlier path."""
    is_stale = "details_for" in data and not _is_choice_shown(data)
    return existing_directories.find(
        connections.connect(data.get("cluster", ""), request.user),
        data.get("path", "").strip(),
        script="" if is_stale else data.get("script", ""),
        directory="" if is_stale else data.get("directory", ""),
    )


def _is_in_a_subfolder(existing: ExistingDirectory) -> bool:
    return existing.is_path_a_script and existing.project_root != existing.folder.root


def _is_choice_shown(data: QueryDict) -> bool:
    return data.get("details_for") == _details_key(data)


def _details_key(data: QueryDict) -> str:
    return copied_files.key_of(data.get("cluster", ""), data.get("path", "").strip())


def _files_key(existing: ExistingDirectory) -> str:
    return copied_files.key_of(existing.connection.cluster.id, existing.folder.root)


@require_http_methods(["GET", "POST"])
@auditing.action("Submit")
def from_script(request: UserRequest) -> HttpResponse:
    """Submit a script where it is. It is a job in My Jobs from then on."""
    connection = connections.connect(request.GET.get("cluster", ""), request.user)
    path = non_utf8.native(request.GET.get("path", ""))
    name = posixpath.basename(path)
    existing = existing_directories.find(
        connection, path, directory=request.POST.get("directory", "")
    )
    if request.method == "GET":
        context = {
            "cluster": connection.cluster,
            "name": name,
            "directories": existing.parents,
            "directory": existing.project_root,
        }
        return render(request, "composer/new_job/script.html", context)
    job = creation.from_directory(
        request.user, existing, copy=False, name=non_utf8.readable(name)[:200]
    )
    auditing.also_done("New job", audit_subjects.of_job(job))
    if "look" in request.POST:
        auditing.skip()
        return go_to(request, _first_page_of(job))
    submission.request_submit(job)
    return go_to(request, job.get_absolute_url())
