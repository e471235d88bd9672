"""The dialogs that choose an earlier job and copy it."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import prerequisites
from jobs.composer.copies import job_copies
from jobs.composer.jobs import creation
from jobs.composer.jobs.forms import NameAndClusterForm
from jobs.composer.models import Job
from jobs.composer.options import unsupported_options
from jobs.composer.views.new_job import copied_files
from jobs.pages.responses import UserRequest, cleaned, go_to


@require_http_methods(["GET", "POST"])
@job_action("Copy job")
def from_job(request: UserRequest, job_id: int) -> HttpResponse:
    """Show the Copy Job dialog, or make the copy.

    The dialog loads itself again with `?cluster`, to say what the copy would keep on that cluster.
    """
    original = selectors.get_job(request.user, job_id)
    clusters = {each.id: each for each in registry.usable_by(request.user)}
    cluster_id = request.GET.get("cluster", original.cluster)
    form = NameAndClusterForm(
        request.POST or None,
        clusters.values(),
        initial={"name": creation.copy_name(original), "cluster": cluster_id},
        auto_id="copy-%s",  # The page under the dialog may have fields of the same names.
    )
    if request.method == "GET":
        context: dict[str, Any] = {"job": original, "form": form}
        context["runs_in_place"] = not original.made_directories.filter(path=original.directory)
        if cluster := clusters.get(cluster_id):
            context["kept"], context["dropped"] = prerequisites.for_copy(original, cluster.id)
            context["unsupported"] = unsupported_options.for_cluster(original.options, cluster)
            context["title"] = cluster.title
        return render(request, "composer/new_job/copy.html", context)
    typed = cleaned(form)
    in_place = request.POST.get("way") == "in-place"
    job = creation.from_job(
        original,
        name=typed["name"],
        cluster_id=typed["cluster"],
        in_place=in_place,
        choice=None
        if in_place
        else copied_files.posted(request, _key_of(original, typed["cluster"])),
    )
    copied_files.tell_of_left_out(request, job)
    auditing.done(audit_subjects.of_job(job), detail=f"Copy of “{original.name}”")
    if dropped := prerequisites.for_copy(original, job.cluster)[1]:
        conditions = " and ".join(map(str, dropped))
        messages.info(
            request, f"On {job.cluster_title}, the copy does not wait until {conditions}."
        )
    return go_to(request, job.get_absolute_url())


def files(request: UserRequest, job_id: int) -> HttpResponse:
    """List the files that a copy would take. A job in the same directory takes none."""
    job = selectors.get_job(request.user, job_id)
    if request.GET.get("way") == "in-place":
        return HttpResponse()
    cluster_id = request.GET.get("cluster", job.cluster)
    return copied_files.show(
        request,
        _key_of(job, cluster_id),
        lambda: job_copies.of_job(job, connections.connect(cluster_id, request.user)),
    )


def _key_of(job: Job, cluster_id: str) -> str:
    """Return the key of the list of files, which differs for a copy to another machine."""
    source, target = (connections.connect(each, job.owner) for each in (job.cluster, cluster_id))
    return copied_files.key_of(job.directory, str(source.files is target.files))


def choose_job(request: UserRequest) -> HttpResponse:
    jobs = selectors.search(request.user, request.GET.get("q", ""), "")[:8]
    return render(request, "composer/new_job/choose_job.html", {"jobs": jobs})
