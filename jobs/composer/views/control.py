"""Acting on many of My Jobs at once."""

from contextlib import suppress
from functools import partial

from django.db.models import QuerySet
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from jobs.active import selection
from jobs.active.selection import Target
from jobs.active.viewer import Viewer
from jobs.active.views import control
from jobs.active.views.addresses import Place, read
from jobs.active.views.control import Way
from jobs.composer import queries, submission
from jobs.composer.models import ACTIVE_STATES, Job
from jobs.pages.responses import UserRequest
from scheduler.errors import Refused


@require_http_methods(["GET", "POST"])
def from_list(request: UserRequest) -> HttpResponse:
    viewer, ticked = Viewer(request.user), read(request, Place).ticked
    words, state = request.GET.get("q", ""), request.GET.get("state", "")
    jobs = queries.jobs_of(request.user)
    ways = {}
    if ticked:
        ways["ticked"] = _way(f"The {len(ticked)} ticked", jobs.filter(pk__in=ticked), viewer, True)
    if words or state:
        matching = queries.search(request.user, words, state)
        ways["matching"] = _way("All that match the search", matching, viewer)
    everything = control.all_mine(viewer).targets
    ways["mine"] = Way(
        "All your jobs, also from a shell", everything, unlisted=partial(_unlisted, jobs)
    )
    return control.dialog(request, viewer, ways, partial(_stop_runs, jobs))


def _way(label: str, jobs: QuerySet[Job], viewer: Viewer, is_by_hand: bool = False) -> Way:
    def targets() -> list[Target]:
        runs = jobs.filter(current_run__state__in=ACTIVE_STATES)
        return selection.by_keys(
            filter(None, runs.values_list("current_run__entry_key", flat=True)), viewer
        )

    return Way(label, targets, is_by_hand, partial(_unlisted, jobs))


def _unlisted(jobs: QuerySet[Job]) -> list[int]:
    unlisted = jobs.filter(current_run__state__in=ACTIVE_STATES, current_run__entry_key=None)
    return list(unlisted.values_list("current_run", flat=True))


def _stop_runs(jobs: QuerySet[Job], runs: set[int]) -> int:
    """Whether or not the queue shows them by now."""
    stopped = 0
    for job in jobs.filter(current_run__state__in=ACTIVE_STATES):
        if job.current_run_id in runs:
            with suppress(Refused):  # it has ended meanwhile
                submission.request_stop(job)
                stopped += 1
    return stopped
