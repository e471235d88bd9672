"""Choosing what a job starts after, and submitting a chain of jobs."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.clusters import registry
from jobs.composer import chains, prerequisites, queries, submission
from jobs.composer.models import Job
from jobs.composer.prerequisites import Earlier
from jobs.pages.responses import UserRequest, done, go_to
from jobs.pages.trees import CONDITIONS
from scheduler.errors import Refused


def _field(earlier: Earlier) -> str:
    return f"{'job' if isinstance(earlier, Job) else 'entry'}-{earlier.pk}"


@require_http_methods(["GET", "POST"])
def starts_after(request: UserRequest, job_id: int) -> HttpResponse:
    job = queries.get_job(request.user, job_id)
    present = {earlier: after for after, earlier in prerequisites.prerequisites_of(job)}
    others = [
        each
        for found in prerequisites.candidates(job)
        for each in found[: prerequisites.MOST_OFFERED]
    ]
    offered = list(dict.fromkeys([*present, *others]))
    if request.method == "POST":
        kinds = {each.value: each for each in prerequisites.MET_BY}
        chosen = {each: request.POST.get(_field(each), "") for each in offered}
        named = {name for name, value in request.POST.items() if value in kinds}
        if named - set(map(_field, offered)):
            raise Refused("One of those jobs has left the queue or been deleted. Choose again.")
        wanted = [(kinds[kind], each) for each, kind in chosen.items() if kind in kinds]
        prerequisites.set_prerequisites(job, wanted)
        return done("That counts from the next submit." if job.is_active else "")
    context = {
        "job": job,
        "kinds": [(each, CONDITIONS[each]) for each in prerequisites.kinds_for(job)],
        "note": registry.get(job.cluster, request.user).adapter_class.dependency_note,
        "offered": [(each, _field(each), present.get(each, "")) for each in offered],
        "has_any": bool(present),
    }
    return render(request, "composer/job/prerequisites.html", context)


@require_http_methods(["GET", "POST"])
def submit_chain(request: UserRequest, job_id: int) -> HttpResponse:
    job = queries.get_job(request.user, job_id)
    chain = prerequisites.chain_of(job)
    if request.method == "GET":
        context = {"chain": chain, "chosen": chains.still_to_run(chain)}
        return render(request, "composer/job/chain.html", context)
    chosen = [each for each in chain if str(each.pk) in request.POST.getlist("job")]
    submission.request_submit_chain(chosen)
    messages.info(request, f"Submitting {len(chosen)} job{'s' * (len(chosen) != 1)}, in order.")
    return go_to(request, job.get_absolute_url())
