"""The views that check a script while it is edited, apply fixes, and show the dry run."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.checks import dry_run, previews
from jobs.composer.checks.dry_run_cache import TYPING
from jobs.composer.jobs.forms import JobOptionsForm
from jobs.files.transfers import bodies
from jobs.pages.responses import UserRequest, done
from scheduler.checks.findings import Finding


@require_POST
@auditing.exempt("It only looks.")
def unsaved(request: UserRequest, job_id: int) -> HttpResponse:
    """Return the findings for the editor's unsaved text, which is the request's body."""
    job = selectors.get_job(request.user, job_id)
    checks = previews.check(job, TYPING, unsaved_text=_text_in(request))
    return JsonResponse(
        {
            "findings": [_for_editor(each) for each in checks.findings],
            "note": checks.report.note,
            "postponed": checks.report.is_postponed,
        }
    )


@require_POST
@job_action("Fix job")
def fix(request: UserRequest, job_id: int) -> HttpResponse:
    """Apply a fix that a finding offered.

    The editor also sends its text, and Job Options its form, because the finding came from those.
    """
    job = selectors.get_job(request.user, job_id)
    if "unsaved" in request.GET:
        checks = previews.check(job, TYPING, unsaved_text=_text_in(request))
    else:
        change = JobOptionsForm(job, request.POST).change()
        checks = previews.check(change.applied_to(job), TYPING, change.cluster or "")
    previews.apply_fix(checks, request.GET.get("id", ""))
    auditing.done()
    return done("Fixed.")


def _text_in(request: UserRequest) -> str:
    body = b"".join(bodies.body_of(request, settings.EDITOR_LIMIT_BYTES))
    return body.decode(errors="replace")


def _for_editor(finding: Finding) -> dict[str, Any]:
    fix = None
    if finding.fix:
        edits = [asdict(edit) for edit in finding.fix.edits]
        fix = {"id": finding.fix.id, "label": finding.fix.label, "edits": edits}
    return {"line": finding.line, "option": finding.option, "message": finding.message, "fix": fix}


def dry_run_card(request: UserRequest, job_id: int) -> HttpResponse:
    """Show the Dry run card. It asks the scheduler unless the address has `?unasked`."""
    job = selectors.get_job(request.user, job_id)
    answer = None if "unasked" in request.GET else dry_run.request(job)
    return render(request, "composer/checks/dry_run.html", {"job": job, "answer": answer})
