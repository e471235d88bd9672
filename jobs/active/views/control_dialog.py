"""The dialog that previews a control for any number of jobs, and records it once confirmed.

Active Jobs and My Jobs both use it, each with its own methods of selecting jobs.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import trigger_client_event
from pydantic import BaseModel

from jobs import auditing
from jobs.active import audit_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.actions import (
    operation_reports,
    operations,
    preview,
    preview_tokens,
    selection,
    typed_ids,
)
from jobs.active.actions.preview import Preview
from jobs.active.actions.selection import Selection
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.models import Operation, QueueEntry
from jobs.active.views.parameters import parse_query
from jobs.clusters.config import registry
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from jobs.pages.responses import UserRequest
from scheduler.model.controls import SIGNALS, Control, Order
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

SHOWN_IN_DIALOG = 8
MAX_LISTED_JOBS = 1000
TYPED = "typed"

# Declares a view that answers with `dialog` to the audit log. Only a confirmation is logged.
audit_confirmation = auditing.action(
    audit_subjects.ANY_CONTROL,
    audit_subjects.describe_control,
    only_if=lambda request: "confirm" in request.POST,
)


class DialogParameters(BaseModel):
    """The dialog's query string: the control, and the selection method to start with."""

    control: Control
    way: Literal["ticked", "matching", "mine", "typed"] | None = None


@dataclass(frozen=True)
class SelectionMethod:
    """One method of selecting jobs that the dialog offers, such as “All your jobs”."""

    label: str
    choose: Callable[[], Selection]
    # The user named each job, so each one that is skipped gets a line in the report.
    is_explicit: bool = False
    # The state by which the jobs are chosen, if any. A job that leaves this state before the
    # confirmation is skipped.
    state: str = ""
    # Returns, by primary key, the names of the runs that are not in the queue yet.
    unlisted: Callable[[], Mapping[int, str]] = dict


def offered_controls(viewer: Viewer) -> list[ControlWords]:
    """Return the words of the controls that at least one of the user's clusters supports."""
    controls = {each for one in viewer.clusters.values() for each in one.adapter_class.controls}
    return [words for control, words in CONTROL_WORDS.items() if control in controls]


def all_own_jobs(viewer: Viewer) -> Selection:
    """Choose all of the user's active jobs."""
    return selection.all_that_match(Matching(Filters(), viewer, active=True), viewer)


def dialog(
    request: UserRequest,
    viewer: Viewer,
    methods: Mapping[str, SelectionMethod],
    stop_runs: Callable[[set[int], Operation], int] = lambda runs, operation: 0,
    array: QueueEntry | None = None,
) -> HttpResponse:
    """Show the dialog with its preview, or on a POST with `confirm` record the operation.

    Typing ids is always offered besides the given `methods`. With `array`, the typed text means
    tasks of that array. `stop_runs` stops the previewed runs that were not in the queue yet, and
    returns their number. It is also given the operation for the others.
    """
    parameters, posted = parse_query(request, DialogParameters), request.POST
    control = parameters.control
    ids, cluster_id = posted.get("ids", ""), posted.get("cluster", request.GET.get("cluster", ""))
    if cluster_id:
        registry.get(cluster_id, request.user)
    if array:
        by_id = SelectionMethod(
            "These tasks", lambda: typed_ids.choose_tasks(ids, array, viewer), is_explicit=True
        )
    else:
        by_id = SelectionMethod(
            "These ids", lambda: typed_ids.choose_jobs(ids, cluster_id, viewer), is_explicit=True
        )
    methods = {**methods, TYPED: by_id}
    name = posted.get("way", parameters.way or "")
    name = name if name in methods else next(iter(methods))
    method = methods[name]
    try:
        chosen = method.choose()
        shown, problem = preview.build(control, chosen, viewer), ""
    except Refused as refusal:
        chosen, shown, problem = Selection(), Preview(), str(refusal)

    # Enter may be pressed before the preview has caught up with what was typed or picked.
    choice = _digest(name, ids, cluster_id) if name == TYPED else name
    is_confirmed = "confirm" in posted and not problem
    if is_confirmed and posted.get("choice") == choice:
        final = confirmed_preview(request, control, viewer, chosen if method.state else None)
        reported = {(each.cluster, each.scheduler_id) for each in (*final.targets, *final.skipped)}
        if method.is_explicit:
            final.skipped += [
                e for e in shown.skipped if (e.cluster, e.scheduler_id) not in reported
            ]
        runs = (
            preview_tokens.decode_keys(posted.get("runs", "")) if control is Control.STOP else set()
        )
        operation = request_operation(request, control, final)
        return report_response(request, operation, unlisted=stop_runs(runs, operation))

    auditing.refused(auditing.INVALID if problem else "The choice had changed since its preview.")
    unlisted = method.unlisted() if control is Control.STOP else {}
    form = {
        "methods": methods,
        "chosen_method": name,
        "choice": choice,
        "was_outdated": is_confirmed,
        "ids": ids,
        "array": array,
        "cluster_id": cluster_id,
        "clusters": list(viewer.clusters.values()),
        "problem": problem,
        "unlisted": unlisted.values(),
        "count": len(shown.affected) + len(unlisted),
        "task_count": shown.task_count + len(unlisted) if shown.has_arrays else 0,
        "runs": Indices.of(unlisted),
    }
    return render(
        request,
        "active/actions/control_many.html",
        preview_context(request, control, shown, method.state, viewer) | form,
    )


def preview_context(
    request: UserRequest, control: Control, shown: Preview, state: str, viewer: Viewer
) -> dict[str, Any]:
    """Return the template variables that describe a control and the jobs that it affects."""
    lists_all = "name_all" in request.POST
    listed = shown.affected if lists_all else shown.affected[:MAX_LISTED_JOBS]
    clusters = [viewer.clusters[each] for each in sorted({e.job.cluster for e in shown.affected})]
    notes = (each.adapter_class.controls.notes.get(control) for each in clusters)
    titles = {key: each.title for key, each in viewer.clusters.items() if len(viewer.clusters) > 1}
    return {
        "words": CONTROL_WORDS[control],
        "signals": SIGNALS if control is Control.SIGNAL else (),
        "notes": list(dict.fromkeys(filter(None, notes))),
        "listed_jobs": [
            (each, viewer.owns(each.job), titles.get(each.job.cluster)) for each in listed
        ],
        "more_jobs": len(shown.affected) - len(listed),
        "lists_all": lists_all,
        "state": state,
        "of_others": sum(not viewer.owns(each.job) for each in shown.affected),
        "skipped": _by_reason((each.why_not, each.scheduler_id) for each in shown.skipped),
        "warnings": _by_reason(_warned_of(control, shown, viewer)),
        "keys": preview_tokens.encode(shown),
    }


def _digest(*texts: str) -> str:
    return hashlib.blake2b(repr(texts).encode(), digest_size=8).hexdigest()


def _warned_of(control: Control, shown: Preview, viewer: Viewer) -> Iterator[tuple[str, str]]:
    """Yield each warning of what else the control does to a job, with the job's id."""
    for job in (each.job for each in shown.affected):
        warnings = viewer.clusters[job.cluster].adapter_class.controls.warnings
        for label, value in job.facts:
            if words := warnings.get((control, (label, value))):
                yield words, job.scheduler_id


def _by_reason(jobs: Iterable[tuple[str, str]]) -> list[tuple[str, list[str], int]]:
    """Group ids by their reasons, and return each with its first few and the number of others."""
    by_reason = defaultdict(list)
    for reason, scheduler_id in jobs:
        by_reason[reason].append(scheduler_id)
    return [
        (reason, ids[:SHOWN_IN_DIALOG], len(ids[SHOWN_IN_DIALOG:]))
        for reason, ids in by_reason.items()
    ]


def confirmed_preview(
    request: UserRequest, control: Control, viewer: Viewer, current: Selection | None
) -> Preview:
    """Return the jobs and tasks of the posted preview token, as they are now."""
    shown = preview_tokens.decode(request.POST.get("keys", ""))
    return preview_tokens.confirmed_preview(control, shown, viewer, current)


def request_operation(request: UserRequest, control: Control, final: Preview) -> Operation:
    """Record the operation for the previewed jobs, with the posted signal if it takes one."""
    order = Order(control, request.POST.get("signal", "") if control is Control.SIGNAL else "")
    return operations.request(order, final, by=request.user)


def report_response(request: UserRequest, operation: Operation, unlisted: int = 0) -> HttpResponse:
    """Return the dialog that follows the operation's progress."""
    context = {"report": operation_reports.report(operation), "unlisted": unlisted}
    return trigger_client_event(
        render(request, "active/actions/operation_dialog.html", context), "acted"
    )
