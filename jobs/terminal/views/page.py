"""The Terminal page. Its tabs are a live region, and a script draws the terminals."""

from django.http import HttpResponse

from jobs.active.access.viewer import Viewer
from jobs.clusters.status import data_age
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.terminal import selectors, statuses
from jobs.terminal.views import interactive_job
from jobs.terminal.views.tabs import Tab


def page(request: UserRequest) -> HttpResponse:
    """Show the terminal that `?id` names, or else the newest."""
    viewer = Viewer(request.user)
    clusters = selectors.clusters_of(request.user)
    listed = selectors.terminals_of(request.user)
    statuses.request_checks(listed)
    tabs = [Tab(each, selectors.entry_of(each, viewer)) for each in listed]
    chosen = [tab for tab in tabs if str(tab.terminal.pk) == request.GET.get("id")]

    in_jobs = [tab for tab in tabs if tab.follows_job]
    watched = [each for each in clusters if any(tab.terminal.cluster == each.id for tab in in_jobs)]
    if watched:
        data_age.watch(watched, viewer.statuses)
    is_awaited = any(tab.is_waiting or (tab.entry is None and tab.is_new) for tab in in_jobs)
    context = {
        "tabs": tabs,
        "shown": next(iter(chosen or tabs[-1:]), None),
        "clusters": clusters,
        "has_interactive_jobs": any(map(interactive_job.is_offered, clusters)),
        "refresh_seconds": 1 if is_awaited else 10,
    }
    return page_or_fragment(request, "terminal/page", context)
