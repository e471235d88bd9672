"""The page that compares a run with any other run of the user's."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs.composer import selectors
from jobs.composer.models import Job, Run
from jobs.composer.provenance.comparison import Comparison
from jobs.composer.provenance.run_facts import RunFacts
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages.responses import UserRequest

MAX_CHOICES = 500


def compare(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    """The query names the other run by `job` and `run`. The earlier run is shown first."""
    shown = selectors.get_run(request.user, job_id, number)
    other_job_id, other_number = (_number(request, name) for name in ("job", "run"))
    usual = _usual_other(shown)
    other_job = selectors.get_job(request.user, other_job_id or (usual or shown).job_id)
    choices = other_job.runs.exclude(pk=shown.pk).defer("script_text").order_by("-number")
    other = choices.filter(number=other_number).first() if other_number else None
    is_missing = bool(other_number and not other)
    if other is None:
        other = usual if usual and usual.job_id == other_job.pk else choices.first()
    jobs = Job.objects.filter(owner=request.user, is_app_session=False, runs__isnull=False)
    context: dict[str, object] = {
        "shown": shown,
        "other": other,
        "other_job": other_job,
        "is_missing": is_missing,
        "jobs": dict.fromkeys([*jobs.distinct().order_by("-used_at")[:MAX_CHOICES], other_job]),
        "runs": dict.fromkeys(filter(None, [*choices[:MAX_CHOICES], other])),
    }
    if other:
        before, after = sorted([shown, other], key=lambda run: (run.created_at, run.pk))
        context["comparison"] = Comparison(RunFacts(before), RunFacts(after))
    return render(request, "composer/provenance/compare.html", heading_context(shown.job) | context)


def _number(request: UserRequest, name: str) -> int:
    text = request.GET.get(name, "")
    return int(text[:9]) if text.isascii() and text.isdecimal() else 0


def _usual_other(run: Run) -> Run | None:
    """Return the run that this one repeats, or else its neighbour, or else the owner's latest."""
    others = Run.objects.filter(job__owner=run.job.owner_id, job__is_app_session=False)
    others = others.exclude(pk=run.pk).defer("script_text")
    own = others.filter(job=run.job_id)
    return (
        run.repeats
        or own.filter(number__lt=run.number).last()
        or own.first()
        or others.order_by("pk").last()
    )
