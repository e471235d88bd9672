"""Active Jobs and History: as a table, counted, and as a file."""

from dataclasses import astuple
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase

from jobs.active import export, grouping, history, table
from jobs.active.filters import Filters
from jobs.active.viewer import Viewer
from jobs.active.views import control
from jobs.active.views.addresses import PAGE_SIZE, Place, read
from jobs.clusters import health
from jobs.pages.responses import UserRequest, page_or_fragment
from scheduler.states import FINAL_STATES, QUEUE_STATES, State


def entries(request: UserRequest, active: bool) -> HttpResponse:
    viewer = Viewer(request.user)
    filters = read(request, Filters).model_copy(update={"fold": True})
    place = read(request, Place)
    counts = filters.counts(viewer, active=active)
    clusters = list(viewer.clusters.values())
    healths = health.watch(each for each in clusters if filters.cluster in ("", each.id))
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    queues = {queue["name"] for each in healths for queue in each.status.queues}
    shows_holds = active and counts.get(State.HELD) and filters.state in ("", State.HELD)
    context = {
        "active": active,
        "filters": filters,
        "clusters": clusters,
        "queues": sorted((queues | {filters.queue}) - {""}),
        "teams": viewer.teams(),
        "healths": healths,
        "polled_at": min(filter(None, polled), default=None),
        "counts": [
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ],
        "total": counts.get("", 0),
        "by": place.by,
        "ways": grouping.WAYS,
        "controls": control.offered(viewer),
        "holds": grouping.own_holds(filters, viewer) if shows_holds else [],
        "unread": [] if active else history.catch_up(viewer, healths),
    }
    if place.by:
        groups = grouping.count_by(place.by, filters, viewer, active=active)
        context["page"] = Paginator(groups, PAGE_SIZE).get_page(place.page)
        context["most_tasks"] = groups[0].tasks if groups else 0
    else:
        context |= _table(viewer, filters, place, active)
    return page_or_fragment(request, "active/list", context)


def _table(viewer: Viewer, filters: Filters, place: Place, active: bool) -> dict[str, Any]:
    page = Paginator(filters.apply(viewer, active=active), PAGE_SIZE).get_page(place.page)
    shown = list(page)
    opened = set(place.open)
    if opened - {entry.key for entry in shown}:
        # An open row stays, even when its job has ended or has been pushed off the page.
        keys = opened | {entry.key for entry in shown}
        staying = viewer.visible(with_batches=True).filter(key__in=keys)
        shown = list(filters.sorted(staying, active))
    return {
        "columns": table.columns(filters.sort_or_default(active), active=active),
        "rows": table.rows(shown, viewer, opened),
        "page": page,
    }


def as_csv(request: UserRequest, active: bool) -> HttpResponseBase:
    """Each task that has started is a row of its own."""
    viewer, name = Viewer(request.user), "active-jobs" if active else "history"
    filters = read(request, Filters).model_copy(update={"fold": False})
    if by := read(request, Place).by:
        groups = grouping.count_by(by, filters, viewer, active=active)
        return export.as_file(f"{name}-by-{by}", [by, "jobs", "tasks"], map(astuple, groups))
    return export.of_entries(name, filters.apply(viewer, active=active))
