"""The views of Active Jobs and History: as a table, as counts by group, and as a CSV file."""

from dataclasses import astuple
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse, HttpResponseBase, HttpResponseNotModified

from jobs.active.access.viewer import Viewer
from jobs.active.explanations import holds
from jobs.active.history import backfill, retention
from jobs.active.lists import columns, export, grouping, list_versions
from jobs.active.lists.filters import Filters, HistoryFilters, filters_of
from jobs.active.lists.matching import Matching
from jobs.active.views import control_dialog, list_contents, table_rows
from jobs.active.views.list_contents import Contents
from jobs.active.views.parameters import PageParameters, parse_query
from jobs.clusters.status import data_age
from jobs.clusters.status.data_age import Health
from jobs.pages.date_ranges import DateMenu, day_of
from jobs.pages.responses import UserRequest, is_from_script, page_or_fragment
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State


def entries(request: UserRequest, active: bool) -> HttpResponse:
    """Show Active Jobs or History, or answer a refresh with 304 if the list has not changed."""
    viewer = Viewer(request.user)
    cluster_id = request.GET.get("cluster", "")
    clusters = [each for each in viewer.clusters.values() if cluster_id in ("", each.id)]
    healths = data_age.watch(clusters, viewer.statuses)
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    polled_at = min(filter(None, polled), default=None)
    address = request.get_full_path()
    version = list_versions.version_of(address, viewer, healths)
    # A proxy, or the compression of responses, may have marked the ETag as weak.
    shown_version = request.headers.get("If-None-Match", "").removeprefix("W/")
    is_refresh = bool(shown_version) and is_from_script(request)
    if is_refresh and shown_version == version:
        headers = {"Polled-At": polled_at.isoformat() if polled_at else ""}
        return HttpResponseNotModified(headers=headers)
    matching = Matching(_filters(request, active), viewer, active=active)
    is_another = is_refresh and list_versions.is_of_another_list(shown_version, address)
    contents = _contents(request, matching, viewer, is_refresh, is_another)
    context = _context(request, matching, viewer, healths, contents) | {"polled_at": polled_at}
    response = page_or_fragment(request, "active/lists/list", context)
    if is_from_script(request) and not context["pending_backfills"]:
        is_counted = context["is_counted"]
        response["ETag"] = version if is_counted else list_versions.of_uncounted(address)
    return response


def _filters(request: UserRequest, active: bool) -> Filters:
    return parse_query(request, filters_of(active=active)).model_copy(update={"fold": True})


def _contents(
    request: UserRequest, matching: Matching, viewer: Viewer, is_refresh: bool, is_another: bool
) -> Contents:
    """A list that the tab does not show yet may leave its counts to the next refresh."""
    parameters = parse_query(request, PageParameters)
    is_new = is_another or not is_from_script(request)
    # A pager that has just been used must stay, and it needs the counts.
    may_be_uncounted = is_new and not parameters.by and "page" not in request.GET
    uncounted = list_contents.read_uncounted(matching) if may_be_uncounted else None
    return uncounted or list_contents.read(matching, viewer, parameters, is_refresh=is_refresh)


def _context(
    request: UserRequest,
    matching: Matching,
    viewer: Viewer,
    healths: list[Health],
    contents: Contents,
) -> dict[str, Any]:
    filters, active = matching.filters, matching.active
    parameters, counts = parse_query(request, PageParameters), contents.by_state or {}
    visibilities = [(each.cluster, viewer.visibility_on(each.cluster)) for each in healths]
    queues = {queue["name"] for _, visibility in visibilities for queue in visibility.queues}
    shows_holds = active and counts.get(State.HELD) and filters.state in ("", State.HELD)
    context: dict[str, Any] = {
        "active": active,
        "filters": filters,
        "cluster_titles": tuple((each.id, each.title) for each in viewer.clusters.values()),
        "queues": tuple(sorted((queues | {filters.queue}) - {""})),
        "work_groups": tuple(viewer.work_groups()) if filters.scope == "group" else (),
        "healths": healths,
        "limited_clusters": [
            (cluster, visibility)
            for cluster, visibility in visibilities
            if not visibility.shows_everyone
        ],
        "counts": tuple(
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ),
        "is_counted": contents.by_state is not None,
        "total": counts.get("", 0),
        "by": parameters.by,
        "group_by_choices": grouping.GROUP_BY_CHOICES,
        "controls": tuple(control_dialog.offered_controls(viewer)),
        "holds": tuple(holds.own_holds(filters, viewer)) if shows_holds else (),
        "page": contents.page,
        "pending_backfills": [] if active else backfill.catch_up(viewer, healths),
    }
    if isinstance(filters, HistoryFilters):
        context |= _dates(filters)
    if by := parameters.by:
        context["groups"] = [(each, grouping.label_of(by, each.value)) for each in contents.page]
        context["most_tasks"] = contents.most_tasks
    else:
        query = urlencode({name: value for name, value in request.GET.items() if name != "open"})
        context |= _table(viewer, matching, contents, set(parameters.open), query)
    return context


def _dates(filters: HistoryFilters) -> dict[str, Any]:
    """Return the menu of dates, and History's first day if the chosen dates reach back to it."""
    kept_from, earliest = day_of(retention.kept_since()), filters.first or filters.last
    return {
        "dates": DateMenu.of(filters.first, filters.last),
        "kept_from": kept_from if earliest and earliest <= kept_from else None,
    }


def _table(
    viewer: Viewer, matching: Matching, contents: Contents, opened: set[int], query: str
) -> dict[str, Any]:
    """Return the template variables for one page of the table."""
    filters, active = matching.filters, matching.active
    shown = list(contents.page.object_list)
    if opened - {entry.key for entry in shown}:
        # An open row stays, even when its job has ended or has been pushed off the page.
        keys = opened | {entry.key for entry in shown}
        staying = viewer.visible(with_batches=True).filter(key__in=keys)
        shown = list(map(matching.as_listed, filters.sorted(staying, active)))
    return {
        "columns": tuple(columns.headings(filters.sort_or_default(active), active=active)),
        "rows": table_rows.rows(shown, viewer, opened, active, query, filters, contents.arrays.of),
    }


def as_csv(request: UserRequest, active: bool) -> HttpResponseBase:
    """Return the list, with a line for each started task, or its counts by group as CSV."""
    viewer, name = Viewer(request.user), "active-jobs" if active else "history"
    filters = _filters(request, active)
    if by := parse_query(request, PageParameters).by:
        groups = grouping.count_by(by, filters, viewer, active=active)
        return export.as_file(f"{name}-by-{by}", [by, "jobs", "tasks"], map(astuple, groups))
    return export.of_tasks(name, Matching(filters, viewer, active=active))
