"""What Active Jobs embeds for a job of the user's, however it was submitted."""

import posixpath
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs.active import diagnosis, lookup
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters import connections
from jobs.composer import endings, origins, queries, retrying, submission
from jobs.composer.models import Job
from jobs.composer.values import filling
from jobs.pages.responses import UserRequest, go_to
from scheduler.adapters.declarations import Ability
from scheduler.errors import ClusterError, Conflict
from scheduler.requests import Stream
from scheduler.states import State


def buttons(request: UserRequest, key: int) -> HttpResponse:
    entry = lookup.own(Viewer(request.user), key)
    run = queries.run_behind(request.user, key)
    context = {
        "entry": entry,
        "run": run,
        "is_watched": endings.is_watched(request.user, entry, run),
    }
    return render(request, "composer/entry/buttons.html", context)


def script(request: UserRequest, key: int) -> HttpResponse:
    return render(request, "composer/entry/script.html", _with_script(request, key))


def _with_script(request: UserRequest, key: int) -> dict[str, Any]:
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    answer = origins.origin_of(entry, viewer)
    context = {"entry": entry, "answer": answer, "origin": answer.value, "problem": answer.problem}
    if answer.value:
        try:
            files = connections.connect(entry.cluster, request.user).files
            context |= {"text": origins.script_of(answer.value, files), "problem": ""}
        except ClusterError as problem:
            context["problem"] = str(problem)
    return context


@require_http_methods(["GET", "POST"])
def adopt(request: UserRequest, key: int) -> HttpResponse:
    if request.method == "GET":
        part = "adopt_live" if "part" in request.GET else "adopt"
        return render(request, f"composer/entry/{part}.html", _with_script(request, key))
    viewer = Viewer(request.user)
    job = origins.adopt(lookup.own(viewer, key), viewer)
    messages.info(request, "This job runs in the same directory. Check its options, then submit.")
    return go_to(request, reverse("composer:options", args=[job.pk]))


def next_step(request: UserRequest, key: int) -> HttpResponse:
    """The end of a failed job's errors, and the buttons that submit it again."""
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    cluster, run = viewer.clusters[entry.cluster], queries.run_behind(request.user, key)
    context: dict[str, Any] = {"entry": entry, "run": run}
    if run:
        context["uploads"] = {x: posixpath.basename(x) for x in filling.common_files(run.job)}
    if failed := diagnosis.failed_task(entry):
        answer = origins.origin_of(failed, viewer)
        context |= {"is_pending": answer.is_pending, "problem": answer.problem}
        try:
            if answer.value:
                files = connections.connect(cluster.id, request.user).files
                errors = origins.end_of_log(answer.value, files, Stream.ERRORS, origins.LAST_LINES)
                unknown = "" if answer.value.logs else "The scheduler no longer says where it is."
                context |= {"errors": errors, "problem": unknown}
        except ClusterError as problem:
            context["problem"] = str(problem)
        context["more"] = retrying.more_for(failed, cluster)
    if entry.is_batch and Ability.RERUN in cluster.adapter_class.abilities:
        context["failed_tasks"] = entry.task_counts.get(State.FAILED, 0)
    elif failed and run and run.only_tasks:
        context["failed_tasks"] = 1
    context["why_not"] = _why_not_again(entry, run.job if run else _adopted(request, entry))
    return render(request, "composer/entry/next_step.html", context)


def _adopted(request: UserRequest, entry: QueueEntry) -> Job | None:
    return queries.jobs_of(request.user).filter(adopted_key=entry.key).first()


def _why_not_again(entry: QueueEntry, job: Job | None) -> str:
    if entry.is_active:
        return "Wait for its other tasks to end, or stop them."
    if job and job.cluster != entry.cluster:
        return "The job has been moved to another cluster."
    return submission.why_not_submit(job) if job else ""


@require_POST
def again(request: UserRequest, key: int) -> HttpResponse:
    """With `more`, of what ran out. With `only_failed`, only an array's failed tasks."""
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    entry = entry.batch or entry
    cluster, run = viewer.clusters[entry.cluster], queries.run_behind(request.user, entry.key)
    job = run.job if run else _adopted(request, entry)
    if reason := _why_not_again(entry, job):
        raise Conflict(reason)
    failed = diagnosis.failed_task(entry)
    more = retrying.more_for(failed, cluster) if failed and "more" in request.GET else None
    is_partial = "only_failed" in request.GET or (run and run.only_tasks)
    tasks = retrying.failed_tasks(entry, run, cluster) if is_partial else ()
    job = job or origins.adopt(entry, viewer)
    retrying.submit_again(job, more, tasks)
    return go_to(request, job.get_absolute_url())
