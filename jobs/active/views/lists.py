"""Active Jobs and History: as a table, counted, and as a file."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, cast
from urllib.parse import urlencode

from django.core.cache.backends.locmem import LocMemCache
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase, HttpResponseNotModified

from jobs.active.access.viewer import Viewer
from jobs.active.explanations import holds
from jobs.active.history import backfill
from jobs.active.lists import columns, export, grouping, list_versions
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import Rows
from jobs.active.models import QueueEntry
from jobs.active.views import control_dialog, table_rows
from jobs.active.views.parameters import PAGE_SIZE, Place, read
from jobs.clusters.status import data_age
from jobs.clusters.status.data_age import Health
from jobs.pages.responses import UserRequest, is_from_script, page_or_fragment
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State

# After a poll, a user's windows on one view all ask for the same. A version is one user's.
_lately_drawn = LocMemCache("lists", {"OPTIONS": {"MAX_ENTRIES": 30}})


def entries(request: UserRequest, active: bool) -> HttpResponse:
    viewer = Viewer(request.user)
    shown = request.GET.get("cluster", "")
    clusters = [each for each in viewer.clusters.values() if shown in ("", each.id)]
    healths = data_age.watch(clusters, viewer.statuses)
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    polled_at = min(filter(None, polled), default=None)
    version = list_versions.version_of(request.get_full_path(), viewer, healths)
    # A proxy or the compression may have marked it as weak.
    shown_version = request.headers.get("If-None-Match", "").removeprefix("W/")
    is_refresh = bool(shown_version) and is_from_script(request)
    stamp = polled_at.isoformat() if polled_at else ""
    if is_refresh and shown_version == version:
        return HttpResponseNotModified(headers={"Polled-At": stamp})
    if is_refresh and (drawn := _lately_drawn.get(version + stamp)):
        return HttpResponse(drawn, headers={"ETag": version})
    context = _context(request, viewer, healths, active) | {"polled_at": polled_at}
    response = page_or_fragment(request, "active/lists/list", context)
    if is_from_script(request) and not context["unread"]:
        response["ETag"] = version
        _lately_drawn.set(version + stamp, response.content)
    return response


def _filters(request: UserRequest) -> Filters:
    return read(request, Filters).model_copy(update={"fold": True})


def _context(
    request: UserRequest, viewer: Viewer, healths: list[Health], active: bool
) -> dict[str, Any]:
    filters, place = _filters(request), read(request, Place)
    matching = Matching(filters, viewer, active=active)
    rows = Rows(matching)
    counts = rows.by_state
    rules = [(each.cluster, viewer.visibility_on(each.cluster)) for each in healths]
    queues = {queue["name"] for _, rule in rules for queue in rule.queues}
    shows_holds = active and counts.get(State.HELD) and filters.state in ("", State.HELD)
    context: dict[str, Any] = {
        "active": active,
        "filters": filters,
        "clusters": list(viewer.clusters.values()),
        "queues": sorted((queues | {filters.queue}) - {""}),
        "teams": viewer.teams(),
        "healths": healths,
        "limited": [(cluster, rule) for cluster, rule in rules if not rule.shows_everyone],
        "counts": [
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ],
        "total": counts.get("", 0),
        "by": place.by,
        "ways": grouping.WAYS,
        "controls": control_dialog.offered(viewer),
        "holds": holds.own_holds(filters, viewer) if shows_holds else [],
        "unread": [] if active else backfill.catch_up(viewer, healths),
    }
    if place.by:
        groups = grouping.count_by(place.by, filters, viewer, active=active)
        context["page"] = page = Paginator(groups, PAGE_SIZE).get_page(place.page)
        context["groups"] = [(each, grouping.label_of(place.by, each.value)) for each in page]
        context["most_tasks"] = groups[0].tasks if groups else 0
    else:
        query = urlencode({name: value for name, value in request.GET.items() if name != "open"})
        context |= _table(viewer, matching, rows, place, query)
    return context


def _table(
    viewer: Viewer, matching: Matching, rows: Rows, place: Place, query: str
) -> dict[str, Any]:
    filters, active = matching.filters, matching.active
    page = Paginator(cast(Sequence[QueueEntry], rows), PAGE_SIZE).get_page(place.page)
    shown = list(page)
    opened = set(place.open)
    if opened - {entry.key for entry in shown}:
        # An open row stays, even when its job has ended or has been pushed off the page.
        keys = opened | {entry.key for entry in shown}
        staying = viewer.visible(with_batches=True).filter(key__in=keys)
        shown = list(filters.sorted(staying, active))
    listed = map(matching.as_listed, shown)
    return {
        "columns": columns.headings(filters.sort_or_default(active), active=active),
        "rows": table_rows.rows(
            listed, viewer, opened, active, query, filters, rows.matching_tasks
        ),
        "page": page,
    }


def as_csv(request: UserRequest, active: bool) -> HttpResponseBase:
    """Each task that has started is a row of its own."""
    viewer, name = Viewer(request.user), "active-jobs" if active else "history"
    filters = _filters(request)
    if by := read(request, Place).by:
        groups = grouping.count_by(by, filters, viewer, active=active)
        return export.as_file(f"{name}-by-{by}", [by, "jobs", "tasks"], map(astuple, groups))
    return export.of_tasks(name, Matching(filters, viewer, active=active))
