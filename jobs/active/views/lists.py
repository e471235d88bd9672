"""The views of Active Jobs and History: as a table, as counts by group, and as a CSV file."""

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
from jobs.active.lists.paging import PagedRows
from jobs.active.models import QueueEntry
from jobs.active.views import control_dialog, table_rows
from jobs.active.views.parameters import PAGE_SIZE, PageParameters, parse_query
from jobs.clusters.status import data_age
from jobs.clusters.status.data_age import Health
from jobs.pages.responses import UserRequest, is_from_script, page_or_fragment
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State

# Recently rendered lists, by version. After a poll, all of a user's windows on one list ask for the
# same HTML. A version includes the user, so no list is shared between users.
_rendered_lists = LocMemCache("lists", {"OPTIONS": {"MAX_ENTRIES": 30}})


def entries(request: UserRequest, active: bool) -> HttpResponse:
    """Show Active Jobs or History, or answer a refresh with 304 if the list has not changed."""
    viewer = Viewer(request.user)
    cluster_id = request.GET.get("cluster", "")
    clusters = [each for each in viewer.clusters.values() if cluster_id in ("", each.id)]
    healths = data_age.watch(clusters, viewer.statuses)
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    polled_at = min(filter(None, polled), default=None)
    version = list_versions.version_of(request.get_full_path(), viewer, healths)
    # A proxy, or the compression of responses, may have marked the ETag as weak.
    shown_version = request.headers.get("If-None-Match", "").removeprefix("W/")
    is_refresh = bool(shown_version) and is_from_script(request)
    polled_at_text = polled_at.isoformat() if polled_at else ""
    if is_refresh and shown_version == version:
        return HttpResponseNotModified(headers={"Polled-At": polled_at_text})
    if is_refresh and (html := _rendered_lists.get(version + polled_at_text)):
        return HttpResponse(html, headers={"ETag": version})
    context = _context(request, viewer, healths, active) | {"polled_at": polled_at}
    response = page_or_fragment(request, "active/lists/list", context)
    if is_from_script(request) and not context["pending_backfills"]:
        response["ETag"] = version
        _rendered_lists.set(version + polled_at_text, response.content)
    return response


def _filters(request: UserRequest) -> Filters:
    return parse_query(request, Filters).model_copy(update={"fold": True})


def _context(
    request: UserRequest, viewer: Viewer, healths: list[Health], active: bool
) -> dict[str, Any]:
    filters, parameters = _filters(request), parse_query(request, PageParameters)
    matching = Matching(filters, viewer, active=active)
    rows = PagedRows(matching)
    counts = rows.by_state
    visibilities = [(each.cluster, viewer.visibility_on(each.cluster)) for each in healths]
    queues = {queue["name"] for _, visibility in visibilities for queue in visibility.queues}
    shows_holds = active and counts.get(State.HELD) and filters.state in ("", State.HELD)
    context: dict[str, Any] = {
        "active": active,
        "filters": filters,
        "clusters": list(viewer.clusters.values()),
        "queues": sorted((queues | {filters.queue}) - {""}),
        "work_groups": viewer.work_groups(),
        "healths": healths,
        "limited_clusters": [
            (cluster, visibility)
            for cluster, visibility in visibilities
            if not visibility.shows_everyone
        ],
        "counts": [
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ],
        "total": counts.get("", 0),
        "by": parameters.by,
        "group_by_choices": grouping.GROUP_BY_CHOICES,
        "controls": control_dialog.offered_controls(viewer),
        "holds": holds.own_holds(filters, viewer) if shows_holds else [],
        "pending_backfills": [] if active else backfill.catch_up(viewer, healths),
    }
    if parameters.by:
        groups = grouping.count_by(parameters.by, filters, viewer, active=active)
        context["page"] = page = Paginator(groups, PAGE_SIZE).get_page(parameters.page)
        context["groups"] = [(each, grouping.label_of(parameters.by, each.value)) for each in page]
        context["most_tasks"] = groups[0].tasks if groups else 0
    else:
        query = urlencode({name: value for name, value in request.GET.items() if name != "open"})
        context |= _table(viewer, matching, rows, parameters, query)
    return context


def _table(
    viewer: Viewer, matching: Matching, rows: PagedRows, parameters: PageParameters, query: str
) -> dict[str, Any]:
    """Return the template variables for one page of the table."""
    filters, active = matching.filters, matching.active
    page = Paginator(cast(Sequence[QueueEntry], rows), PAGE_SIZE).get_page(parameters.page)
    shown = list(page)
    opened = set(parameters.open)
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
    """Return the list, with a line for each started task, or its counts by group as CSV."""
    viewer, name = Viewer(request.user), "active-jobs" if active else "history"
    filters = _filters(request)
    if by := parse_query(request, PageParameters).by:
        groups = grouping.count_by(by, filters, viewer, active=active)
        return export.as_file(f"{name}-by-{by}", [by, "jobs", "tasks"], map(astuple, groups))
    return export.of_tasks(name, Matching(filters, viewer, active=active))
