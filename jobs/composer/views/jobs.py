"""The list of a user's jobs, one job's overview and runs, and its buttons."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import conditional_page, require_http_methods, require_POST

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.views import control_dialog, table_rows
from jobs.clusters.config import registry
from jobs.clusters.polls import polling
from jobs.clusters.status import data_age
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import dependencies, prerequisites
from jobs.composer.checks import dry_run as checks_dry_run
from jobs.composer.checks import previews
from jobs.composer.jobs import deletion
from jobs.composer.models import Job
from jobs.composer.options import unsupported_options
from jobs.composer.runs import stopping, submission
from jobs.composer.sweeps import task_table
from jobs.pages.responses import UserRequest, done, go_to, page_or_fragment
from jobs.pages.states import LOOKS
from scheduler.model.errors import ClusterError, Conflict
from scheduler.model.states import State
from scheduler.workspace.copying import measure

PAGE_SIZE = 50


@conditional_page
def job_list(request: UserRequest) -> HttpResponse:
    words, state = request.GET.get("q", ""), request.GET.get("state", "")
    jobs = selectors.search(request.user, words, state)
    page = Paginator(jobs, PAGE_SIZE).get_page(request.GET.get("page"))
    in_use = {job.cluster for job in page if job.is_active}
    context = {
        "page": page,
        "q": words,
        "state": state,
        "states": [
            ("active", "Queued or running"),
            *((s, look.label) for s, look in LOOKS.items()),
        ],
        "controls": lambda: control_dialog.offered(Viewer(request.user)),
        "healths": data_age.watch(
            each for each in registry.usable_by(request.user) if each.id in in_use
        ),
    }
    return page_or_fragment(request, "composer/list", context)


def heading_context(job: Job) -> dict[str, Any]:
    """What every tab of a job's page needs for the part above the tabs."""
    cluster = registry.find(job.cluster)
    is_starting = job.state in (State.SUBMITTING, State.QUEUED)
    is_fresh = is_starting and timezone.now() - job.used_at < polling.HURRY_FOR
    return {
        "job": job,
        "run": job.current_run,
        "why_not_submit": submission.why_not_submit(job),
        "row": _row_in_queue(job),
        "awaits_a_draft": lambda: job.prerequisites.filter(
            earlier_job__isnull=False, earlier_job__current_run=None
        ).exists(),
        "gone": prerequisites.gone(job),
        "has_cluster": cluster is not None,
        "is_out_of_reach": bool(stopping.out_of_reach(job)),
        "why_not_stop": stopping.why_not_stop(job),
        "healths": data_age.watch([cluster] if cluster and job.is_active else []),
        "refresh_seconds": 0.3 if is_fresh else 1 if job.is_active else 5,
    }


def _row_in_queue(job: Job) -> table_rows.Row | None:
    if not (job.is_active and job.current_run and job.current_run.entry_key):
        return None
    viewer = Viewer(job.owner)
    entries = viewer.visible(with_batches=True).filter(key=job.current_run.entry_key)
    return next(iter(table_rows.rows(entries, viewer)), None)


def heading(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    return render(request, "composer/job/heading.html", heading_context(job))


def overview(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    context = {
        "tree": dependencies.tree_of(job),
        "unsupported": unsupported_options.of_job(job),
        "has_dry_run": checks_dry_run.is_offered(job),
        "is_sweep": task_table.is_sweep(job),
        "may_have_unfinished": job.state.is_final and (job.progress or job.options.array),
    }
    return page_or_fragment(request, "composer/job/overview", heading_context(job) | context)


def script(request: UserRequest, job_id: int) -> HttpResponse:
    """The part of the overview that has to be read from the cluster."""
    job = selectors.get_job(request.user, job_id)
    return render(
        request, "composer/job/script.html", {"job": job, "preview": previews.preview(job)}
    )


def dry_run(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    answer = None if "unasked" in request.GET else checks_dry_run.dry_run(job)
    return render(request, "composer/job/trial.html", {"job": job, "answer": answer})


def runs(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    newest_first = job.runs.defer("script_text").order_by("-number")
    page = Paginator(newest_first, PAGE_SIZE).get_page(request.GET.get("page"))
    return page_or_fragment(request, "composer/job/runs", heading_context(job) | {"page": page})


def run(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    shown = selectors.get_run(request.user, job_id, number)
    context = heading_context(shown.job) | {"shown": shown}
    return page_or_fragment(request, "composer/job/run", context)


@require_POST
@job_action("Submit")
def submit(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    submission.request_submit(job)
    return go_to(request, job.get_absolute_url())


@require_http_methods(["GET", "POST"])
@job_action("Stop")
def stop(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        return render(request, "composer/job/stop.html", {"job": job, "run": job.current_run})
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
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        context = {"job": job, "runs": stopping.out_of_reach(job)}
        return render(request, "composer/job/clear.html", context)
    stopping.stop_following(job)
    auditing.done()
    return done()


@require_http_methods(["GET", "POST"])
@job_action("Delete job")
def delete(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    is_active = job.active_runs.exists() and not stopping.out_of_reach(job)
    if request.method == "GET":
        context: dict[str, Any] = {
            "job": job,
            "is_active": is_active,
            "out_of_reach": stopping.out_of_reach(job),
        }
        context["waiting"] = deletion.waiting_jobs(job)
        try:
            folders = deletion.removable_folders(job)
            context["folders"] = [(folder.root, measure(folder)) for folder in folders]
        except ClusterError as problem:
            context["problem"] = str(problem)
        return render(request, "composer/job/delete.html", context)

    files = "files" in request.POST
    if "stop" in request.POST and is_active:
        deletion.stop_then_delete(job, files=files)
        messages.info(request, f"“{job.name}” will be deleted as soon as it has stopped.")
    else:
        deletion.delete(job, files=files)
        messages.info(request, f"“{job.name}” was deleted{', with its files' if files else ''}.")
    return go_to(request, reverse("composer:list"))
