"""The views behind the Submit, Stop, Clear and Delete buttons on a job's page."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.child_jobs import stopping as child_stopping
from jobs.composer.dags import preparation as dag_preparation
from jobs.composer.jobs import deletion
from jobs.composer.runs import stopping, submission
from jobs.pages.responses import UserRequest, done, go_to
from scheduler.model.errors import ClusterError, Conflict
from scheduler.workspace.copying import measure


@require_POST
@job_action("Submit")
def submit(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    from_rescue = {"rescue": True, "beginning": False}.get(request.POST.get("start", ""))
    if from_rescue is None and (rescue := dag_preparation.rescue_to_choose(job)):
        auditing.skip()
        return render(request, "composer/dags/choose_start.html", {"job": job, "rescue": rescue})
    submission.request_submit(job, from_rescue=from_rescue)
    return go_to(request, job.get_absolute_url())


@require_http_methods(["GET", "POST"])
@job_action("Stop")
def stop(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        context = {
            "job": job,
            "run": job.current_run,
            "children": child_stopping.active(job).count(),
        }
        return render(request, "composer/jobs/stop.html", context)
    if (
        request.POST.get("run", str(job.current_run_id)) != str(job.current_run_id)
        and job.is_active
    ):
        raise Conflict(
            "That run has ended, and the job has been submitted again. It was not stopped."
        )
    stopping.request_stop(job)
    return done()


@require_http_methods(["GET", "POST"])
@job_action("Clear job")
def clear(request: UserRequest, job_id: int) -> HttpResponse:
    """Mark a job as ended when its cluster is no longer configured."""
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        context = {"job": job, "runs": stopping.runs_on_removed_clusters(job)}
        return render(request, "composer/jobs/clear.html", context)
    stopping.stop_following(job)
    auditing.done()
    return done()


@require_http_methods(["GET", "POST"])
@job_action("Delete job")
def delete(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    is_active = job.unfinished_runs.exists() and not stopping.runs_on_removed_clusters(job)
    if request.method == "GET":
        context: dict[str, Any] = {
            "job": job,
            "is_active": is_active,
            "out_of_reach": stopping.runs_on_removed_clusters(job),
        }
        context["waiting"] = deletion.waiting_jobs(job)
        try:
            folders = deletion.removable_folders(job)
            context["folders"] = [(folder.root, measure(folder)) for folder in folders]
        except ClusterError as problem:
            context["problem"] = str(problem)
        return render(request, "composer/jobs/delete.html", context)

    files = "files" in request.POST
    if "stop" in request.POST and is_active:
        deletion.stop_then_delete(job, files=files)
        messages.info(request, f"“{job.name}” will be deleted as soon as it has stopped.")
    else:
        deletion.delete(job, files=files)
        messages.info(request, f"“{job.name}” was deleted{', with its files' if files else ''}.")
    return go_to(request, reverse("composer:list"))
