"""The views that apply a control to one job, or to jobs chosen from a list."""

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import Truncator
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.active import audit_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.actions import (
    operations,
    preview,
    selection,
)
from jobs.active.actions.selection import Selection
from jobs.active.entries import lookup
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.models import QueueEntry
from jobs.active.views.control_dialog import (
    Way,
    all_mine,
    confirmed_preview,
    declare_confirmed_order,
    dialog,
    preview_context,
    report_response,
    request_operation,
)
from jobs.active.views.parameters import Place, read
from jobs.pages.responses import UserRequest, done
from scheduler.model.controls import Control
from scheduler.model.errors import NotFound


@require_http_methods(["GET", "POST"])
@declare_confirmed_order
def from_list(request: UserRequest) -> HttpResponse:
    """With `key`, the list is that of an array's tasks."""
    viewer, place, filters = Viewer(request.user), read(request, Place), read(request, Filters)
    matching, state = Matching(filters, viewer, active=True), filters.state
    array = _array(place.key, viewer) if place.key else None
    ways = {}
    if place.ticked:
        label = f"The {len(place.ticked)} ticked"
        ways["ticked"] = Way(
            label, lambda: selection.rows(place.ticked, matching, viewer), True, state
        )
    if array:
        label = f"All its {state or 'unfinished'} tasks{' that match' * matching.looks_at_tasks}"
        ways["matching"] = Way(
            label, lambda: selection.rows([array.key], matching, viewer), state=state
        )
    else:
        if filters.is_narrowed or filters.scope != "mine":
            label = "All that match the filters"
            ways["matching"] = Way(
                label, lambda: selection.all_that_match(matching, viewer), state=state
            )
        ways["mine"] = Way("All your jobs", lambda: all_mine(viewer))
    return dialog(request, viewer, ways, array=array)


def _array(key: int, viewer: Viewer) -> QueueEntry:
    if array := viewer.visible(with_batches=True).filter(key=key, is_batch=True).first():
        return array
    raise NotFound("Jobdeck has no such array. Reload the page.")


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.ANY_ORDER, audit_subjects.describe_order)
def one_job(request: UserRequest, cluster_id: str, scheduler_id: str, action: str) -> HttpResponse:
    """With a list's filters in the address, it is for those tasks of an array that match them."""
    viewer, control, filters = Viewer(request.user), Control(action), read(request, Filters)

    def choose() -> tuple[QueueEntry, Selection]:
        found = lookup.find_to_act_on(viewer, cluster_id, scheduler_id, read(request, Place).key)
        matching = Matching(filters, viewer, active=True)
        return found, selection.addressed(found, scheduler_id, matching, viewer)

    if "keys" in request.POST:  # for tasks, whose range may have no entry any more
        final = confirmed_preview(request, control, viewer, choose()[1] if filters.state else None)
    else:
        found, chosen = choose()
        operations.check(control, found, viewer)
        final = preview.of(control, chosen, viewer)
        if request.method == "GET":
            is_for_tasks = found.is_batch or found.is_range
            context = preview_context(request, control, final, filters.state, viewer) | {
                "entry": found,
                "is_for_tasks": is_for_tasks,
                "is_for_some": is_for_tasks and not all(each.is_whole for each in final.reached),
                "task_count": final.task_count,
            }
            return render(request, "active/actions/control_one.html", context)
    operation = request_operation(request, control, final)
    # The job's own row shows how an order for its id went. Any other needs a report.
    if final.skipped or [each.scheduler_id for each in final.targets] != [scheduler_id]:
        return report_response(request, operation)
    return done(f"{operation.words.doing.capitalize()} job {Truncator(scheduler_id).chars(40)}.")
