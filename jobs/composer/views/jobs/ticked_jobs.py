"""The dialogs that submit, move, archive and delete the jobs that are ticked in My Jobs.

A dialog posts the jobs that it showed, so a job that has come to match since is left alone.
"""

import re
from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.active.views.parameters import PageParameters, parse_query
from jobs.composer import audit_subjects
from jobs.composer.bulk import deleting, organising, plans, submitting
from jobs.composer.bulk.plans import Plan
from jobs.composer.models import Job
from jobs.composer.projects import grouping
from jobs.composer.projects.forms import ProjectChoice
from jobs.composer.views.jobs.job_list import listed_jobs
from jobs.pages.responses import UserRequest, cleaned, done, go_to
from scheduler.model.errors import Conflict, Refused

# A job is posted as its key and the key of its current run.
_SHOWN_JOB = re.compile(r"\b([0-9]{1,18}):([0-9]{1,18})\b")


class MoveForm(ProjectChoice):
    new_project = forms.CharField(
        label="Or a new project", required=False, max_length=grouping.MAX_NAME_LENGTH
    )


@require_http_methods(["GET", "POST"])
@auditing.action("Submit")
def submit(request: UserRequest) -> HttpResponse:
    if request.method == "GET":
        return _preview(request, "submit", submitting.plan(_ticked(request)))
    result = submitting.perform(submitting.plan(_shown(request, with_same_run=True)))
    return _finished(_report("Submitting {jobs}.", result))


@require_http_methods(["GET", "POST"])
@auditing.action("Move to project")
def move(request: UserRequest) -> HttpResponse:
    user = request.user
    if request.method == "GET":
        plan = _ticked(request)
        present = {job.project_id for job in plan.jobs}
        initial = {"project": present.pop()} if len(present) == 1 else {}
        form = MoveForm(None, user, initial=initial, auto_id="move-%s")
        return _preview(request, "move", plan, form=form)
    typed = cleaned(MoveForm(request.POST, user))
    with transaction.atomic():
        name = typed["new_project"]
        project = grouping.create(user, name) if name else typed["project"]
        result = organising.move(user, _shown(request), project)
        report = _report("Moved {jobs}.", result)
    audit_subjects.record_move(result.jobs, project)
    if name and "stay" not in request.POST:  # The list's filter does not have the project yet.
        messages.info(request, report)
        return go_to(request, project.get_absolute_url())
    return _finished(report)


@require_http_methods(["GET", "POST"])
@auditing.action("Archive job")
def archive(request: UserRequest) -> HttpResponse:
    return _set_archived(request, archived=True)


@require_http_methods(["GET", "POST"])
@auditing.action("Unarchive job")
def unarchive(request: UserRequest) -> HttpResponse:
    return _set_archived(request, archived=False)


def _set_archived(request: UserRequest, *, archived: bool) -> HttpResponse:
    if request.method == "GET":
        plan = organising.plan_archive(_ticked(request), archived=archived)
        return _preview(request, "archive" if archived else "unarchive", plan)
    result = organising.archive(request.user, _shown(request), archived=archived)
    report = _report("Archived {jobs}." if archived else "Unarchived {jobs}.", result)
    auditing.done(*map(audit_subjects.of_job, result.jobs))
    return _finished(report)


@require_http_methods(["GET", "POST"])
@auditing.action("Delete job")
def delete(request: UserRequest) -> HttpResponse:
    user = request.user
    if request.method == "GET":
        plan = deleting.plan(_ticked(request))
        files = deleting.files_of(user, plan.jobs)
        return _preview(
            request,
            "delete",
            plan,
            runs=deleting.count_runs(plan.jobs),
            waiting=deleting.waiting_jobs(plan.jobs),
            files=files,
            disk_use=deleting.measure(user, files),
            shown_with_files=_as_posted(job for job in plan.jobs if job.pk in files.removable),
        )
    with_files = _posted(request, "files")
    result = deleting.perform(user, _shown(request, with_same_run=True), with_files)
    return _finished(_report("Deleting {jobs}.", result))


def _ticked(request: UserRequest) -> Plan:
    if "matching" in request.GET:
        return plans.of_matching(listed_jobs(request))
    if not (keys := parse_query(request, PageParameters).ticked):
        raise Refused("Tick some jobs first.")
    return plans.of_keys(request.user, keys)


def _preview(request: UserRequest, action: str, plan: Plan, **more: Any) -> HttpResponse:
    context = {"plan": plan, "shown": _as_posted(plan.jobs), **more}
    return render(request, f"composer/bulk/{action}.html", context)


def _as_posted(jobs: Iterable[Job]) -> str:
    return " ".join(f"{job.pk}:{job.current_run_id or 0}" for job in jobs)


def _posted(request: UserRequest, field: str) -> dict[int, int | None]:
    """Return the key of each posted job's run, by the key of the job."""
    pairs = _SHOWN_JOB.findall(request.POST.get(field, ""))
    return {int(job): int(run) or None for job, run in pairs}


def _shown(request: UserRequest, *, with_same_run: bool = False) -> Plan:
    runs = _posted(request, "shown")
    plan = plans.of_keys(request.user, runs)
    if not with_same_run:
        return plan
    return plan.narrowed(
        lambda job: "" if job.current_run_id == runs[job.pk] else plans.SUBMITTED_MEANWHILE
    )


def _report(sentence: str, result: Plan) -> str:
    """Return the message that says what was done, or refuse if nothing was."""
    lines = [f"{each.name or 'A job'}: {each.reason}" for each in result.skipped[:3]]
    if more := len(result.skipped[3:]):
        lines.append(f"And {more:,} more.")
    if not (count := len(result.jobs)):
        raise Conflict("\n".join(["Nothing was done.", *lines]))
    report = sentence.format(jobs=f"{count:,} job{'s' * (count != 1)}")
    return "\n".join([f"{report} Skipped:", *lines]) if lines else report


def _finished(message: str) -> HttpResponse:
    return done(message, also="acted")
