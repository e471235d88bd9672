"""The ways to make a job."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.clusters import health, registry
from jobs.clusters.config import Cluster
from jobs.composer import catalog, creation, manifests, queries
from jobs.composer.catalog import Template
from jobs.composer.forms import DirectoryForm, PlacedForm
from jobs.pages import names
from jobs.pages.responses import UserRequest, cleaned, go_to, page_or_fragment
from scheduler.errors import ClusterError, TooLarge
from scheduler.transports.files import Kind
from scheduler.workspace.text import read_job_script

PREVIEW_BYTES = 256 * 1024
PREVIEW_FILES = 30


@require_http_methods(["GET", "POST"])
def from_template(request: UserRequest) -> HttpResponse:
    user, clusters = request.user, registry.usable_by(request.user)
    if request.method == "POST":
        form = PlacedForm(request.POST, clusters)
        template = catalog.get(request.POST.get("template", ""), user)
        name, cluster_id = _name_and_cluster(form)
        job = creation.from_template(user, template, name=name, cluster_id=cluster_id)
        return go_to(request, job.get_absolute_url())

    cluster_id = request.GET.get("cluster") or creation.usual_cluster(user).id
    cluster = registry.get(cluster_id, user)
    found = catalog.available_to(user)
    templates = [template for template in found.templates if template.suits(cluster)]
    wanted = [each for each in templates if each.id == request.GET.get("template")]
    chosen = next(iter(wanted or templates), None)
    context = {
        "clusters": clusters,
        "cluster": cluster,
        "healths": health.watch([cluster]),
        "templates": templates,
        "unsuited": len(found.templates) - len(templates),
        "unread": found.unread,
        "chosen": chosen,
        **(_contents(chosen, cluster) if chosen else {}),
    }
    return page_or_fragment(request, "composer/new/gallery", context)


def _contents(template: Template, cluster: Cluster) -> dict[str, Any]:
    contents: dict[str, Any] = {"preview_problem": ""}
    try:
        starter = template.starter(cluster)
        kinds = {each.name: each.kind for each in template.folder.list()}
        kinds |= dict.fromkeys(starter.files, Kind.FILE)
        files = [each for each in kinds.items() if each[0] not in manifests.FILE_NAMES]
        contents |= {"files": files[:PREVIEW_FILES], "more_files": len(files[PREVIEW_FILES:])}
        if starter.files:
            contents["scripts"] = sorted(
                starter.files.items(), key=lambda f: f[0] != starter.script
            )
        elif script := names.native(starter.script):
            text = read_job_script(template.folder, script, PREVIEW_BYTES).text
            contents["scripts"] = [(script, text)]
    except ClusterError as problem:
        contents["preview_problem"] = str(problem)
    return contents


@require_http_methods(["GET", "POST"])
def from_job(request: UserRequest, job_id: int) -> HttpResponse:
    original = queries.get_job(request.user, job_id)
    initial = {"name": creation.copy_name(original), "cluster": original.cluster}
    form = PlacedForm(request.POST or None, registry.usable_by(request.user), initial=initial)
    if request.method == "GET":
        return render(request, "composer/new/copy.html", {"job": original, "form": form})
    name, cluster_id = _name_and_cluster(form)
    job = creation.from_job(original, name=name, cluster_id=cluster_id)
    return go_to(request, job.get_absolute_url())


def choose_job(request: UserRequest) -> HttpResponse:
    jobs = queries.search(request.user, request.GET.get("q", ""), "")[:8]
    return render(request, "composer/new/choose_job.html", {"jobs": jobs})


@require_http_methods(["GET", "POST"])
def from_directory(request: UserRequest) -> HttpResponse:
    user = request.user
    initial = {"cluster": creation.usual_cluster(user).id}
    form = DirectoryForm(request.POST or None, registry.usable_by(user), initial=initial)
    context: dict[str, Any] = {"form": form, "copy_limit": settings.COPY_LIMIT_BYTES}
    if form.is_valid():
        typed = form.cleaned_data
        copy = typed["way"] == "copy" and "in_place" not in request.POST
        try:
            job = creation.from_directory(
                user, typed["path"], copy=copy, name=typed["name"], cluster_id=typed["cluster"]
            )
        except TooLarge as problem:
            context["too_large"] = str(problem)
        else:
            return go_to(request, job.get_absolute_url())
    return render(request, "composer/new/directory.html", context)


def _name_and_cluster(form: PlacedForm) -> tuple[str, str]:
    typed = cleaned(form)
    return typed["name"], typed["cluster"]
