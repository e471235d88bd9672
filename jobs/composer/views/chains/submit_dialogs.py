"""The dialogs that submit a chain of jobs, or a job whose earlier job is gone."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import dependencies, prerequisites
from jobs.composer.runs import submission
from jobs.pages.responses import UserRequest, go_to


@require_http_methods(["GET", "POST"])
@job_action("Submit")
def submit_chain(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    chain = prerequisites.chain_of(job)
    if request.method == "GET":
        context = {"chain": chain, "chosen": dependencies.still_to_run(chain)}
        return render(request, "composer/chains/submit_chain.html", context)
    chosen = [each for each in chain if str(each.pk) in request.POST.getlist("job")]
    submission.request_submit_chain(chosen)
    messages.info(request, f"Submitting {len(chosen)} job{'s' * (len(chosen) != 1)}, in order.")
    return go_to(request, job.get_absolute_url())


@require_http_methods(["GET", "POST"])
@job_action("Submit")
def submit_without_gone(request: UserRequest, job_id: int) -> HttpResponse:
    """Ask before a job is submitted without its conditions on jobs that are gone."""
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        context = {"job": job, "gone": prerequisites.conditions_on_gone_jobs(job)}
        return render(request, "composer/chains/submit_without_gone.html", context)
    with transaction.atomic():
        for condition in prerequisites.conditions_on_gone_jobs(prerequisites.lock(job)):
            if str(condition.pk) in request.POST.getlist("condition"):
                condition.delete()
        submission.request_submit(job)
    return go_to(request, job.get_absolute_url())
