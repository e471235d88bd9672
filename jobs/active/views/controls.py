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
    SelectionMethod,
    all_own_jobs,
    audit_confirmation,
    confirmed_preview,
    dialog,
    preview_context,
    report_response,
    request_operation,
)
from jobs.active.views.parameters import PageParameters, parse_query
from jobs.pages.responses import UserRequest, done
from scheduler.model.controls import Control
from scheduler.model.errors import NotFound


@require_http_methods(["GET", "POST"])
@audit_confirmation
def from_list(request: UserRequest) -> HttpResponse:
    """Show the control dialog for a list. With `?key`, the list is that of one array's tasks."""
    viewer, parameters, filters = (
        Viewer(request.user),
        parse_query(request, PageParameters),
        parse_query(request, Filters),
    )
    matching, state = Matching(filters, viewer, active=True), filters.state
    array = _array(parameters.key, viewer) if parameters.key else None
    methods = {}
    if parameters.ticked:
        label = f"The {len(parameters.ticked)} ticked"
        methods["ticked"] = SelectionMethod(
            label,
            lambda: selection.ticked_rows(parameters.ticked, matching, viewer),
            is_explicit=True,
            state=state,
        )
    if array:
        label = f"All its {state or 'unfinished'} tasks{' that match' * matching.looks_at_tasks}"
        methods["matching"] = SelectionMethod(
            label, lambda: selection.ticked_rows([array.key], matching, viewer), state=state
        )
    else:
        if filters.is_narrowed or filters.scope != "mine":
            label = "All that match the filters"
            methods["matching"] = SelectionMethod(
                label, lambda: selection.all_that_match(matching, viewer), state=state
            )
        methods["mine"] = SelectionMethod("All your jobs", lambda: all_own_jobs(viewer))
    return dialog(request, viewer, methods, array=array)


def _array(key: int, viewer: Viewer) -> QueueEntry:
    if array := viewer.visible(with_batches=True).filter(key=key, is_batch=True).first():
        return array
    raise NotFound("Jobdeck has no such array. Reload the page.")


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.ANY_CONTROL, audit_subjects.describe_control)
def one_job(request: UserRequest, cluster_id: str, scheduler_id: str, action: str) -> HttpResponse:
    """Show the dialog that confirms a control for one job, or on a POST record the operation.

    If the URL has a list's filters, only the tasks of an array that match them are affected.
    """
    viewer, control, filters = Viewer(request.user), Control(action), parse_query(request, Filters)

    def choose() -> tuple[QueueEntry, Selection]:
        found = lookup.find_to_act_on(
            viewer, cluster_id, scheduler_id, parse_query(request, PageParameters).key
        )
        matching = Matching(filters, viewer, active=True)
        return found, selection.named_in_url(found, scheduler_id, matching, viewer)

    # Tasks come as a preview token, because their range may no longer have an entry.
    if "keys" in request.POST:
        final = confirmed_preview(request, control, viewer, choose()[1] if filters.state else None)
    else:
        found, chosen = choose()
        operations.check(control, found, viewer)
        final = preview.build(control, chosen, viewer)
        if request.method == "GET":
            is_for_tasks = found.is_batch or found.is_range
            context = preview_context(request, control, final, filters.state, viewer) | {
                "entry": found,
                "is_for_tasks": is_for_tasks,
                "is_for_some": is_for_tasks and not all(each.is_whole for each in final.affected),
                "task_count": final.task_count,
            }
            return render(request, "active/actions/control_one.html", context)
    operation = request_operation(request, control, final)
    # The job's own row shows how a control for its id went. Any other case needs a report.
    if final.skipped or [each.scheduler_id for each in final.targets] != [scheduler_id]:
        return report_response(request, operation)
    return done(f"{operation.words.doing.capitalize()} job {Truncator(scheduler_id).chars(40)}.")
