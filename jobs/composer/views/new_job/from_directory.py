"""The dialogs that make a new job from a directory, or from a script, on a cluster."""

import posixpath
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import audit_subjects
from jobs.composer.jobs import creation
from jobs.composer.jobs.forms import DirectoryForm
from jobs.composer.runs import submission
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, go_to
from scheduler.model.errors import TooLarge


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
            auditing.done(audit_subjects.of_job(job))
            return go_to(request, job.get_absolute_url())
    auditing.refused("It was too large to copy." if "too_large" in context else auditing.INVALID)
    return render(request, "composer/new_job/directory.html", context)


@require_http_methods(["GET", "POST"])
@auditing.action("Submit")
def from_script(request: UserRequest) -> HttpResponse:
    """Submit a script where it is. It is a job in My Jobs from then on."""
    cluster = registry.get(request.GET.get("cluster", ""), request.user)
    path = non_utf8.native(request.GET.get("path", ""))
    directory, name = posixpath.split(path)
    if request.method == "GET":
        context = {"cluster": cluster, "directory": directory, "name": name}
        return render(request, "composer/new_job/script.html", context)
    job = creation.from_directory(
        request.user, path, copy=False, name=non_utf8.readable(name)[:200], cluster_id=cluster.id
    )
    auditing.also_done("New job", audit_subjects.of_job(job))
    if "look" in request.POST:
        auditing.skip()
    else:
        submission.request_submit(job)
    return go_to(request, job.get_absolute_url())
