"""The dialog that makes a new job from a directory on a cluster."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import audit_subjects
from jobs.composer.jobs import creation
from jobs.composer.jobs.forms import DirectoryForm
from jobs.pages.responses import UserRequest, go_to
from scheduler.model.errors import TooLarge


@require_http_methods(["GET", "POST"])
@auditing.action("New job")
def from_directory(request: UserRequest) -> HttpResponse:
    user = request.user
    initial = {"cluster": creation.default_cluster(user).id}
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
    return render(request, "composer/new_job/directory.html", context)
