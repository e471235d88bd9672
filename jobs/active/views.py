import re

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from pydantic import ValidationError

from jobs.active import actions, table
from jobs.active.filters import Filters
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters import health
from jobs.pages.responses import UserRequest, done, page_or_fragment
from scheduler.errors import Refused
from scheduler.states import FINAL_STATES, QUEUE_STATES

PAGE_SIZE = 50


def entries(request: UserRequest, active: bool) -> HttpResponse:
    viewer = Viewer(request.user)
    filters = _filters(request)
    counts = filters.counts(viewer, active=active)
    paginator = Paginator(filters.apply(viewer, active=active), PAGE_SIZE)
    page = paginator.get_page(request.GET.get("page"))

    shown = list(page)
    opened = _keys(request, "open")
    if opened - {entry.key for entry in shown}:
        # An open row stays, even when its job has ended or has been pushed off the page.
        keys = opened | {entry.key for entry in shown}
        shown = list(filters.sorted(viewer.visible().filter(key__in=keys), active))

    clusters = list(viewer.clusters.values())
    healths = health.watch(each for each in clusters if filters.cluster in ("", each.id))
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    context = {
        "active": active,
        "filters": filters,
        "is_narrowed": bool(
            filters.model_dump(exclude_defaults=True, exclude={"scope", "sort", "group"})
        ),
        "clusters": clusters,
        "queues": sorted({queue["name"] for each in healths for queue in each.status.queues}),
        "teams": viewer.teams(),
        "healths": healths,
        "polled_at": min(filter(None, polled), default=None),
        "counts": [
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ],
        "total": sum(counts.values()),
        "columns": table.columns(filters.sort_or_default(active), active=active),
        "rows": table.rows(shown, viewer, opened),
        "page": page,
    }
    return page_or_fragment(request, "active/list", context)


def entry(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    viewer = Viewer(request.user)
    [row] = table.rows([_find(request, viewer, cluster_id, scheduler_id)], viewer)
    context = {
        "row": row,
        "entry": row.entry,
        "healths": health.watch([viewer.clusters[cluster_id]]),
    }
    return page_or_fragment(request, "active/entry", context)


@require_http_methods(["GET", "POST"])
def stop(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    viewer = Viewer(request.user)
    found = _find(request, viewer, cluster_id, scheduler_id)
    if request.method == "GET":
        return render(request, "active/stop.html", {"entry": found})
    actions.request_stop(found, viewer)
    return done(f"Stopping job {found.scheduler_id}.")


def _find(request: UserRequest, viewer: Viewer, cluster_id: str, scheduler_id: str) -> QueueEntry:
    return viewer.find(cluster_id, scheduler_id, key=min(_keys(request, "key"), default=None))


def _keys(request: UserRequest, name: str) -> set[int]:
    values = request.GET.getlist(name)[-PAGE_SIZE:]
    return {int(value) for value in values if re.fullmatch(r"[0-9]{1,18}", value)}


def _filters(request: UserRequest) -> Filters:
    try:
        return Filters.model_validate({name: value for name, value in request.GET.items() if value})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise Refused(f"The filter “{error['loc'][0]}” is not valid. {error['msg']}.") from None
