"""The Runs tab of a job's page, and the page of one run with its note."""

from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.jobs import repeating
from jobs.composer.provenance import notes, produced_files
from jobs.composer.provenance.run_facts import RunFacts
from jobs.composer.views.jobs.heading import heading_context
from jobs.composer.views.runs import children
from jobs.pages.responses import UserRequest, done, page_or_fragment

PAGE_SIZE = 50


def runs(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    newest_first = (
        job.runs.defer("script_text")
        .annotate(commit=F("code_record__commit"), has_changes=F("code_record__has_changes"))
        .order_by("-number")
    )
    page = Paginator(newest_first, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "has_commits": job.runs.filter(code_record__commit__gt="").exists()}
    return page_or_fragment(request, "composer/runs/history", heading_context(job) | context)


def run(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    facts = RunFacts(selectors.get_run(request.user, job_id, number))
    context = {"shown": facts.run, "facts": facts, "why_not_again": repeating.why_not(facts)}
    context |= children.cards_context(facts.run)
    context["has_ended"] = produced_files.has_ended(facts.run)
    return page_or_fragment(request, "composer/runs/run", heading_context(facts.run.job) | context)


def code(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    """Show the files that a run recorded. They never change, so the page loads them only once."""
    facts = RunFacts(selectors.get_run(request.user, job_id, number))
    return render(request, "composer/provenance/file_diffs.html", {"files": facts.changes})


@require_http_methods(["GET", "POST"])
@job_action("Change note")
def note(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    shown = selectors.get_run(request.user, job_id, number)
    if request.method == "GET":
        context = {"shown": shown, "max_length": notes.MAX_LENGTH}
        return render(request, "composer/provenance/note.html", context)
    notes.save(shown, request.POST.get("note", ""), replacing=request.POST.get("opened"))
    auditing.done(detail=f"Run {number}")
    return done()
