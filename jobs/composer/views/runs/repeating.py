"""The dialog that runs a run again as it was."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.jobs import repeating
from jobs.composer.provenance.run_facts import RunFacts
from jobs.composer.runs import submission
from jobs.pages.responses import UserRequest, go_to


@require_http_methods(["GET", "POST"])
@job_action("Run again")
def again(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    facts = RunFacts(selectors.get_run(request.user, job_id, number))
    if request.method == "GET":
        context = {
            "shown": facts.run,
            "facts": facts,
            "plan": repeating.plan_for(facts),
            "why_not_submit": submission.why_not_submit(facts.run.job),
        }
        return render(request, "composer/provenance/again.html", context)
    wanted = request.POST.get("how")
    repeat = repeating.repeat(
        facts, may_restore=wanted in ("restore", "only-restore"), submit=wanted != "only-restore"
    )
    if repeat.is_restored and not repeat.problems:
        messages.info(request, f"This new job has the code that run {number} had.")
    return go_to(request, repeat.job.get_absolute_url())
