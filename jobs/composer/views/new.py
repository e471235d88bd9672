"""New jobs from an earlier job and from a directory."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import prerequisites
from jobs.composer.jobs import creation
from jobs.composer.options import unsupported_options
from jobs.composer.options.forms import DirectoryForm, PlacedForm
from jobs.pages.responses import UserRequest, cleaned, go_to
from scheduler.model.errors import TooLarge


@require_http_methods(["GET", "POST"])
@job_action("Copy job")
def from_job(request: UserRequest, job_id: int) -> HttpResponse:
    """The dialog asks again with `?cluster`, to say what the copy would keep there."""
    original = selectors.get_job(request.user, job_id)
    clusters = {each.id: each for each in registry.usable_by(request.user)}
    cluster_id = request.GET.get("cluster", original.cluster)
    form = PlacedForm(
        request.POST or None,
        clusters.values(),
        initial={"name": creation.copy_name(original), "cluster": cluster_id},
        auto_id="copy-%s",  # the page under the dialog may have fields of these names
    )
    if request.method == "GET":
        context: dict[str, Any] = {"job": original, "form": form}
        if cluster := clusters.get(cluster_id):
            context["kept"], context["dropped"] = prerequisites.for_copy(original, cluster.id)
            context["unsupported"] = unsupported_options.among(original.options, cluster)
            context["title"] = cluster.title
        return render(request, "composer/new/copy.html", context)
    typed = cleaned(form)
    job = creation.from_job(original, name=typed["name"], cluster_id=typed["cluster"])
    auditing.done(audit_subjects.of_job(job), detail=f"Copy of “{original.name}”")
    if dropped := prerequisites.for_copy(original, job.cluster)[1]:
        conditions = " and ".join(map(str, dropped))
        messages.info(
            request, f"On {job.cluster_title}, the copy does not wait until {conditions}."
        )
    return go_to(request, job.get_absolute_url())


def choose_job(request: UserRequest) -> HttpResponse:
    jobs = selectors.search(request.user, request.GET.get("q", ""), "")[:8]
    return render(request, "composer/new/choose_job.html", {"jobs": jobs})


@require_http_methods(["GET", "POST"])
@auditing.action("New job")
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
            auditing.done(audit_subjects.of_job(job))
            return go_to(request, job.get_absolute_url())
    auditing.refused("It was too large to copy." if "too_large" in context else auditing.INVALID)
    return render(request, "composer/new/directory.html", context)
