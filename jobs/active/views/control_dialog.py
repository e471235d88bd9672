"""The dialog that acts on one job or on thousands, and its report."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
from jobs.active.actions.selection import Selection, Target
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.models import Operation, QueueEntry
from jobs.active.views.parameters import read
from jobs.clusters.config import registry
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from jobs.pages.responses import UserRequest
from scheduler.model.controls import SIGNALS, Control, Order
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

SHOWN_IN_DIALOG = 8
NAMED_AT_FIRST = 1000
TYPED = "typed"

# For the views that answer with `dialog`.
declare_confirmed_order = auditing.action(
    audit_subjects.ANY_ORDER,
    audit_subjects.describe_order,
    only_if=lambda request: "confirm" in request.POST,
)


class Wish(BaseModel):
    control: Control
    way: Literal["ticked", "matching", "mine", "typed"] | None = None


@dataclass(frozen=True)
class Way:
    """One way to choose jobs."""

    label: str
    choose: Callable[[], Selection]
    is_by_hand: bool = False  # so each job that is left alone deserves a line in the report
    state: str = ""  # if the jobs are chosen by it, one that leaves it before the order is spared
    # By key, the names of the runs that are on their way to the queue.
    unlisted: Callable[[], Mapping[int, str]] = dict


def offered(viewer: Viewer) -> list[ControlWords]:
    controls = {each for one in viewer.clusters.values() for each in one.adapter_class.controls}
    return [words for control, words in CONTROL_WORDS.items() if control in controls]


def all_mine(viewer: Viewer) -> Selection:
    return selection.all_that_match(Matching(Filters(), viewer, active=True), viewer)


def dialog(
    request: UserRequest,
    viewer: Viewer,
    ways: Mapping[str, Way],
    stop_runs: Callable[[set[int]], int] = lambda runs: 0,
    array: QueueEntry | None = None,
) -> HttpResponse:
    """A POST without `confirm` only previews again. With `array`, typed text means its tasks."""
    wish, posted = read(request, Wish), request.POST
    control = wish.control
    ids, cluster_id = posted.get("ids", ""), posted.get("cluster", request.GET.get("cluster", ""))
    if cluster_id:
        registry.get(cluster_id, request.user)
    if array:
        by_id = Way("These tasks", lambda: typed_ids.tasks(ids, array, viewer), True)
    else:
        by_id = Way("These ids", lambda: typed_ids.jobs(ids, cluster_id, viewer), True)
    ways = {**ways, TYPED: by_id}
    name = posted.get("way", wish.way or "")
    name = name if name in ways else next(iter(ways))
    way = ways[name]
    try:
        chosen = way.choose()
        shown, problem = preview.of(control, chosen, viewer), ""
    except Refused as refusal:
        chosen, shown, problem = Selection(), Preview(), str(refusal)

    # Enter may be pressed before the preview has caught up with what was typed or picked.
    choice = _digest(name, ids, cluster_id) if name == TYPED else name
    is_confirmed = "confirm" in posted and not problem
    if is_confirmed and posted.get("choice") == choice:
        final = confirmed_preview(request, control, viewer, chosen if way.state else None)
        reported = {(each.cluster, each.scheduler_id) for each in (*final.targets, *final.skipped)}
        if way.is_by_hand:
            final.skipped += [
                e for e in shown.skipped if (e.cluster, e.scheduler_id) not in reported
            ]
        runs = (
            preview_tokens.read_keys(posted.get("runs", "")) if control is Control.STOP else set()
        )
        operation = request_operation(request, control, final)
        return report_response(request, operation, unlisted=stop_runs(runs))

    auditing.refused(auditing.INVALID if problem else "The choice had changed since its preview.")
    unlisted = way.unlisted() if control is Control.STOP else {}
    form = {
        "ways": ways,
        "way": name,
        "choice": choice,
        "was_outdated": is_confirmed,
        "ids": ids,
        "array": array,
        "cluster_id": cluster_id,
        "clusters": list(viewer.clusters.values()),
        "problem": problem,
        "unlisted": unlisted.values(),
        "count": len(shown.reached) + len(unlisted),
        "task_count": shown.task_count + len(unlisted) if shown.has_arrays else 0,
        "runs": Indices.of(unlisted),
    }
    return render(
        request,
        "active/actions/control_many.html",
        preview_context(request, control, shown, way.state, viewer) | form,
    )


def preview_context(
    request: UserRequest, control: Control, shown: Preview, state: str, viewer: Viewer
) -> dict[str, Any]:
    """Return what both dialogs say of the order and of the jobs that it will reach."""
    names_all = "name_all" in request.POST
    named = shown.reached if names_all else shown.reached[:NAMED_AT_FIRST]
    clusters = [viewer.clusters[each] for each in sorted({e.job.cluster for e in shown.reached})]
    notes = (each.adapter_class.control_notes.get(control) for each in clusters)
    titles = {key: each.title for key, each in viewer.clusters.items() if len(viewer.clusters) > 1}
    return {
        "words": CONTROL_WORDS[control],
        "signals": SIGNALS if control is Control.SIGNAL else (),
        "notes": list(dict.fromkeys(filter(None, notes))),
        "named": [(each, viewer.owns(each.job), titles.get(each.job.cluster)) for each in named],
        "unnamed": len(shown.reached) - len(named),
        "names_all": names_all,
        "state": state,
        "of_others": sum(not viewer.owns(each.job) for each in shown.reached),
        "skipped": _by_reason(shown.skipped),
        "keys": preview_tokens.as_text(shown),
    }


def _digest(*texts: str) -> str:
    return hashlib.blake2b(repr(texts).encode(), digest_size=8).hexdigest()


def _by_reason(skipped: Sequence[Target]) -> list[tuple[str, list[str], int]]:
    """Return each reason with the first ids that it is for, and how many more there are."""
    ids = defaultdict(list)
    for each in skipped:
        ids[each.why_not].append(each.scheduler_id)
    return [(why, its[:SHOWN_IN_DIALOG], len(its[SHOWN_IN_DIALOG:])) for why, its in ids.items()]


def confirmed_preview(
    request: UserRequest, control: Control, viewer: Viewer, still: Selection | None
) -> Preview:
    shown = preview_tokens.read(request.POST.get("keys", ""))
    return preview_tokens.confirmed(control, shown, viewer, still)


def request_operation(request: UserRequest, control: Control, final: Preview) -> Operation:
    order = Order(control, request.POST.get("signal", "") if control is Control.SIGNAL else "")
    return operations.request(order, final, by=request.user)


def report_response(request: UserRequest, operation: Operation, unlisted: int = 0) -> HttpResponse:
    context = {"report": operation_reports.report(operation), "unlisted": unlisted}
    return trigger_client_event(
        render(request, "active/actions/operation_dialog.html", context), "acted"
    )
