"""The fragments that Active Jobs embeds for a user's own job, however it was submitted."""

import posixpath
import shlex
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.explanations import diagnosis
from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, notifications, selectors
from jobs.composer.job_templates import script_values
from jobs.composer.models import Job, Run
from jobs.composer.output import origins
from jobs.composer.output.job_logs import LAST_LINES
from jobs.composer.runs import reruns, retrying, submission
from jobs.composer.runs.reruns import TaskFilter
from jobs.pages.responses import UserRequest, go_to
from scheduler.model.errors import ClusterError, Conflict
from scheduler.model.requests import Stream


def buttons(request: UserRequest, key: int) -> HttpResponse:
    entry = lookup.own(Viewer(request.user), key)
    run = selectors.run_of_entry(request.user, key)
    context = {
        "entry": entry,
        "run": run,
        "is_watched": notifications.is_watched(request.user, entry, run),
    }
    return render(request, "composer/queue_entries/buttons.html", context)


def script(request: UserRequest, key: int) -> HttpResponse:
    return render(request, "composer/queue_entries/script.html", _script_context(request, key))


def _script_context(request: UserRequest, key: int) -> dict[str, Any]:
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    answer = origins.origin_of(entry, viewer)
    context = {"entry": entry, "answer": answer, "origin": answer.value, "problem": answer.problem}
    if answer.value:
        context["script_arguments"] = shlex.join(answer.value.options.script_arguments)
        try:
            files = connections.connect(entry.cluster, request.user).files
            context |= {"text": origins.script_of(answer.value, files), "problem": ""}
        except ClusterError as problem:
            context["problem"] = str(problem)
    return context


@require_http_methods(["GET", "POST"])
@auditing.action("New job", audit_subjects.describe_entry)
def adopt(request: UserRequest, key: int) -> HttpResponse:
    """Show the dialog that makes a job in My Jobs from a queue entry, or make that job."""
    if request.method == "GET":
        part = "adopt_live" if "part" in request.GET else "adopt"
        return render(request, f"composer/queue_entries/{part}.html", _script_context(request, key))
    viewer = Viewer(request.user)
    job = origins.adopt(lookup.own(viewer, key), viewer)
    auditing.done(audit_subjects.of_new_job(job))
    messages.info(request, "This job runs in the same directory. Check its options, then submit.")
    return go_to(request, reverse("composer:options", args=[job.pk]))


def next_step(request: UserRequest, key: int) -> HttpResponse:
    """Show the end of a failed job's error output, and the buttons that submit it again."""
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    cluster, run = viewer.clusters[entry.cluster], selectors.run_of_entry(request.user, key)
    context: dict[str, Any] = {"entry": entry, "run": run}
    if entry.runs_a_dag:
        job = run.job if run else _job_adopted_from(request, entry)
        context |= {"job": job, "why_not": job and _why_not_submit_again(entry, job)}
        return render(request, "composer/dags/next_step.html", context)
    if run:
        context["uploads"] = {x: posixpath.basename(x) for x in script_values.common_files(run.job)}
    if failed := diagnosis.failed_task(entry):
        answer = origins.origin_of(failed, viewer)
        context |= {"is_pending": answer.is_pending, "problem": answer.problem}
        try:
            if answer.value:
                logs = origins.logs_of(failed, answer.value, viewer)
                errors = logs.end_of(Stream.ERRORS, LAST_LINES)
                unknown = "" if answer.value.logs else "The scheduler no longer says where it is."
                context |= {"errors": errors.text, "caveat": errors.caveat, "problem": unknown}
        except ClusterError as problem:
            context["problem"] = str(problem)
        context["larger_request"] = retrying.larger_request_for(failed, cluster)
    job = run.job if run else _job_adopted_from(request, entry)
    if reruns.is_offered(cluster.id) and not entry.batch_id:
        failed_tasks, left = (
            len(reruns.numbers_from(entry, run, job, each)) for each in TaskFilter
        )
        context |= {"failed_tasks": failed_tasks, "is_array": _is_array(entry, run)}
        context["unfinished_tasks"] = left if left > failed_tasks and not run else 0
    if not (run or job or entry.batch_id):
        origin = origins.origin_of(entry, viewer).value
        context["script_arguments"] = shlex.join(origin.options.script_arguments) if origin else ""
    context["why_not"] = _why_not_submit_again(entry, job)
    return render(request, "composer/queue_entries/next_step.html", context)


def _is_array(entry: QueueEntry, run: Run | None) -> bool:
    """Return whether the entry is an array, or a run of one task, which has no batch entry."""
    return entry.is_batch or bool(run and (run.only_tasks or run.options.array))


def _job_adopted_from(request: UserRequest, entry: QueueEntry) -> Job | None:
    return selectors.jobs_of(request.user).filter(adopted_key=entry.key).first()


def _why_not_submit_again(entry: QueueEntry, job: Job | None) -> str:
    if entry.is_active:
        return "Wait for its other tasks to end, or stop them."
    if job and job.cluster != entry.cluster:
        return "The job has been moved to another cluster."
    return submission.why_not_submit(job) if job else ""


@require_POST
@auditing.action("Submit", audit_subjects.describe_entry)
def submit_again(request: UserRequest, key: int) -> HttpResponse:
    """Submit a failed job again.

    With `?more`, it asks for more of the memory or time that ran out. Of an array, only the failed
    tasks are submitted, or with `?unfinished` all that have not completed.
    """
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    entry = entry.batch or entry
    cluster, run = viewer.clusters[entry.cluster], selectors.run_of_entry(request.user, entry.key)
    job = run.job if run else _job_adopted_from(request, entry)
    if job:
        auditing.about(audit_subjects.of_job(job))
    if reason := _why_not_submit_again(entry, job):
        raise Conflict(reason)
    failed = diagnosis.failed_task(entry)
    larger = (
        retrying.larger_request_for(failed, cluster) if failed and "more" in request.GET else None
    )
    changed = {larger.option: larger.value} if larger else {}
    if _is_array(entry, run) and reruns.is_offered(cluster.id):
        task_filter = TaskFilter.UNFINISHED if "unfinished" in request.GET else TaskFilter.FAILED
        if not (numbers := reruns.numbers_from(entry, run, job, task_filter)):
            raise Conflict("Those tasks have since completed, or been given other values.")
        job = job or _adopt(entry, viewer)
        reruns.request(job, numbers, **changed)
    else:
        job = job or _adopt(entry, viewer)
        retrying.submit_again(job, **changed)
    return go_to(request, job.get_absolute_url())


def _adopt(entry: QueueEntry, viewer: Viewer) -> Job:
    job = origins.adopt(entry, viewer)
    auditing.also_done("New job", audit_subjects.of_new_job(job))
    auditing.about(audit_subjects.of_job(job))
    return job
