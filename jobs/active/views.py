from typing import Annotated, Any, TypeVar

from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import Truncator
from django.views.decorators.http import require_http_methods
from pydantic import BaseModel, Field, ValidationError

from jobs.active import actions, inquiries, lookup, table
from jobs.active.filters import Filters
from jobs.active.viewer import Viewer
from jobs.clusters import health
from jobs.pages.responses import UserRequest, done, page_or_fragment
from scheduler.errors import Refused
from scheduler.states import FINAL_STATES, QUEUE_STATES

PAGE_SIZE = 50

Parameters = TypeVar("Parameters", bound=BaseModel)
Number = Annotated[int, Field(ge=1, lt=2**63)]


class Place(BaseModel):
    """What an address says besides its filters."""

    page: Number = 1
    open: list[Number] = []
    key: Number | None = None


def entries(request: UserRequest, active: bool) -> HttpResponse:
    viewer = Viewer(request.user)
    filters = _read(request, Filters).model_copy(update={"fold": True})
    place = _read(request, Place)
    counts = filters.counts(viewer, active=active)
    paginator = Paginator(filters.apply(viewer, active=active), PAGE_SIZE)
    page = paginator.get_page(place.page)

    shown = list(page)
    opened = set(place.open)
    if opened - {entry.key for entry in shown}:
        # An open row stays, even when its job has ended or has been pushed off the page.
        keys = opened | {entry.key for entry in shown}
        staying = viewer.visible(with_batches=True).filter(key__in=keys)
        shown = list(filters.sorted(staying, active))

    clusters = list(viewer.clusters.values())
    healths = health.watch(each for each in clusters if filters.cluster in ("", each.id))
    polled = [each.status.polled_at for each in healths if each.status.reachable]
    queues = {queue["name"] for each in healths for queue in each.status.queues}
    context = {
        "active": active,
        "filters": filters,
        "is_narrowed": bool(
            filters.model_dump(exclude_defaults=True, exclude={"scope", "sort", "group", "fold"})
        ),
        "clusters": clusters,
        "queues": sorted((queues | {filters.queue}) - {""}),
        "teams": viewer.teams(),
        "healths": healths,
        "polled_at": min(filter(None, polled), default=None),
        "counts": [
            (state, counts.get(state, 0)) for state in (QUEUE_STATES if active else FINAL_STATES)
        ],
        "total": counts.get("", 0),
        "columns": table.columns(filters.sort_or_default(active), active=active),
        "rows": table.rows(shown, viewer, opened),
        "page": page,
    }
    return page_or_fragment(request, "active/list", context)


def entry(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    viewer = Viewer(request.user)
    place = _read(request, Place)
    found = lookup.find(viewer, cluster_id, scheduler_id, place.key)
    [row] = table.rows([found], viewer)
    context: dict[str, Any] = {
        "row": row,
        "has_details": inquiries.has_details(found, viewer),
        "entry": row.entry,
        "healths": health.watch([viewer.clusters[cluster_id]]),
    }
    if found.is_batch:
        state = _read(request, Filters).state
        tasks = found.tasks.filter(state=state) if state else found.tasks.all()
        in_order = tasks.defer("search_text").order_by("task_number", "key")
        context |= {
            "state": state,
            "page": Paginator(in_order, PAGE_SIZE).get_page(place.page),
            "unlisted": found.task_count
            - found.tasks.aggregate(n=Sum("task_count", default=0))["n"],
        }
    return page_or_fragment(request, "active/entry", context)


def details(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    """What the scheduler tells a job's owner. `?again` asks it afresh."""
    viewer = Viewer(request.user)
    found = lookup.find(viewer, cluster_id, scheduler_id, _read(request, Place).key)
    inquiry = inquiries.details(found, viewer, again="again" in request.GET)
    context = {"entry": found, "inquiry": inquiry, "details": inquiries.as_details(inquiry)}
    return render(request, "active/inquiry.html", context)


@require_http_methods(["GET", "POST"])
def stop(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    viewer = Viewer(request.user)
    found = lookup.find_to_act_on(viewer, cluster_id, scheduler_id, _read(request, Place).key)
    if request.method == "GET":
        actions.check_may_stop(found, viewer)
        return render(request, "active/stop.html", {"entry": found})
    actions.request_stop(found, viewer)
    return done(f"Stopping job {Truncator(found.scheduler_id).chars(40)}.")


def _read(request: UserRequest, kind: type[Parameters]) -> Parameters:
    given = {name: value for name, value in request.GET.items() if value}
    opened = list(filter(None, request.GET.getlist("open")))[-PAGE_SIZE:]
    try:
        return kind.model_validate({**given, "open": opened})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise Refused(f"“{error['loc'][0]}” in the address is not valid. {error['msg']}.") from None
