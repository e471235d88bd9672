"""The first page, the whole list of the jobs that have ended, and the warnings about quota."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.db import OperationalError
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.history import backfill
from jobs.clusters.status import data_age
from jobs.composer import selectors
from jobs.home.models import Visit
from jobs.home.overview import ended_jobs, resources, under_way, visits
from jobs.home.overview.ended_jobs import Ending
from jobs.interactive import addresses
from jobs.pages.responses import UserRequest, done, is_from_script, page_or_fragment
from jobs.pages.states import Progress

ENDED_SHOWN = 8
ENDED_ON_PAGE = 50


def page(request: UserRequest) -> HttpResponse:
    viewer = Viewer(request.user)
    visit = visits.current(request.user, may_begin=not is_from_script(request))
    endings = ended_jobs.since_last_visit(viewer, visit)
    healths = data_age.watch(viewer.clusters.values(), viewer.statuses)
    submitted = selectors.jobs_of(request.user).exclude(current_run=None)
    context = {
        "healths": healths,
        "under_way": under_way.of_user(viewer),
        "free": resources.free_now(viewer, healths),
        "is_new_user": lambda: not submitted.exists(),
        "has_apps": addresses.is_set_up(),
        "may_open_terminal": any(each.terminals for each in viewer.clusters.values()),
        **_ended_context(viewer, visit, endings, endings[:ENDED_SHOWN]),
    }
    return page_or_fragment(request, "home/page", context)


def ended(request: UserRequest) -> HttpResponse:
    viewer, visit = Viewer(request.user), visits.current(request.user, may_begin=False)
    endings = ended_jobs.since_last_visit(viewer, visit)
    listed = Paginator(endings, ENDED_ON_PAGE).get_page(request.GET.get("page"))
    context = {"page": listed, **_ended_context(viewer, visit, endings, list(listed))}
    return page_or_fragment(request, "home/ended", context)


def _ended_context(
    viewer: Viewer, visit: Visit, endings: Sequence[Ending], shown: Sequence[Ending]
) -> dict[str, Any]:
    return {
        "visit": visit,
        "ended": ended_jobs.as_rows(viewer, shown),
        "has_several_clusters": len(viewer.clusters) > 1,
        "ended_counts": Progress(Counter(each.state for each in endings)),
        "is_cut_short": len(endings) == ended_jobs.MAX_ENDINGS,
    }


@require_POST
@auditing.exempt("It concerns only what a page shows.")
def clear_ended(request: UserRequest) -> HttpResponse:
    visits.begin_next(request.user)
    return done()


def quota(request: UserRequest) -> HttpResponse:
    """Show the disks that are nearly full, and have workers ask what no poll can learn.

    Only clusters that answer polls are asked, so none that waits for a one-time code is.
    """
    viewer = Viewer(request.user)
    healths = data_age.watch(viewer.clusters.values(), viewer.statuses)
    reachable = [each.cluster for each in healths if each.status.reachable]
    backfill.catch_up(viewer, healths)
    disks = []
    with suppress(OperationalError):  # A full disk must not keep anyone from reading.
        disks = resources.nearly_full(viewer, reachable)
    context = {"disks": disks, "has_asked_all": len(reachable) == len(healths)}
    return render(request, "home/quota.html", context)
