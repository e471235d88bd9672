"""The dialog that acts on one job or on thousands, and its report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import Truncator
from django.views.decorators.http import require_http_methods
from django_htmx.http import trigger_client_event
from pydantic import BaseModel

from jobs.active import actions, lookup, operations, selection
from jobs.active.filters import Filters
from jobs.active.models import Operation
from jobs.active.selection import Selection, Target
from jobs.active.viewer import Viewer
from jobs.active.views.addresses import PAGE_SIZE, Place, read
from jobs.clusters import registry
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from jobs.pages.responses import UserRequest, done, page_or_fragment
from scheduler.controls import SIGNALS, Control, Order
from scheduler.errors import Conflict, Refused
from scheduler.indices import Indices

SHOWN_IN_DIALOG = 8
EXAMPLE = "868834-868850, 868901"
TYPED = "typed"


class Wish(BaseModel):
    control: Control
    way: Literal["ticked", "matching", "mine", "typed"] | None = None


@dataclass(frozen=True)
class Way:
    """One way to choose jobs."""

    label: str
    targets: Callable[[], Sequence[Target]]
    is_by_hand: bool = False  # so each job that is left alone deserves a line in the report
    unlisted: Callable[[], Sequence[int]] = tuple  # runs that are on their way to the queue


def offered(viewer: Viewer) -> list[ControlWords]:
    controls = {each for one in viewer.clusters.values() for each in one.adapter_class.controls}
    return [words for control, words in CONTROL_WORDS.items() if control in controls]


def all_mine(viewer: Viewer) -> Way:
    return Way("All your jobs", lambda: selection.among(Filters().to_act_on(viewer)))


@require_http_methods(["GET", "POST"])
def from_list(request: UserRequest) -> HttpResponse:
    """With `key`, the list is that of an array's tasks."""
    viewer, place, filters = Viewer(request.user), read(request, Place), read(request, Filters)
    ways = {}
    if place.ticked:
        ways["ticked"] = Way(
            f"The {len(place.ticked)} ticked",
            lambda: selection.by_keys(place.ticked, viewer),
            is_by_hand=True,
        )
    if place.key:
        tasks = viewer.visible().filter(batch=place.key, is_active=True)
        ways["matching"] = Way(
            f"All its {filters.state or 'unfinished'} tasks",
            lambda: selection.among(tasks.filter(state=filters.state) if filters.state else tasks),
        )
    else:
        if filters.is_narrowed or filters.scope != "mine":
            matching = filters.model_copy(update={"fold": True}).to_act_on(viewer)
            ways["matching"] = Way("All that match the filters", lambda: selection.among(matching))
        ways["mine"] = all_mine(viewer)
    last = tasks.order_by("task_number").last() if place.key else None
    return dialog(request, viewer, ways, example=last.scheduler_id[:40] if last else EXAMPLE)


def dialog(
    request: UserRequest,
    viewer: Viewer,
    ways: Mapping[str, Way],
    stop_runs: Callable[[set[int]], int] = lambda runs: 0,
    example: str = EXAMPLE,
) -> HttpResponse:
    """A POST without `confirm` only counts again."""
    wish, posted = read(request, Wish), request.POST
    ids, cluster_id = posted.get("ids", ""), posted.get("cluster", request.GET.get("cluster", ""))
    if cluster_id:
        registry.get(cluster_id, request.user)
    by_id = Way("These ids", lambda: list(selection.typed(ids, cluster_id, viewer)), True)
    ways = {**ways, TYPED: by_id}
    name = posted.get("way", wish.way or "")
    name = name if name in ways else next(iter(ways))
    try:
        chosen, problem = selection.sort_out(wish.control, ways[name].targets(), viewer), ""
    except Refused as refusal:
        chosen, problem = Selection(wish.control), str(refusal)
    is_stop = wish.control is Control.STOP

    if "confirm" in posted and not problem:
        targets = _as_confirmed(chosen, _numbers(posted.get("keys", "")), ways[name], viewer)
        runs = _numbers(posted.get("runs", "")) if is_stop and name != TYPED else set()
        operation = actions.record(_order(request, wish.control), targets, by=viewer.user)
        request.acted_on = actions.summary(operation, targets)
        context = {"report": operations.report(operation), "unlisted": stop_runs(runs)}
        return trigger_client_event(
            render(request, "active/operation_dialog.html", context), "acted"
        )

    unlisted = ways[name].unlisted() if is_stop else ()
    entries = [each.entry for each in chosen.chosen if each.entry]
    clusters = [viewer.clusters[each] for each in sorted({entry.cluster for entry in entries})]
    notes = (each.adapter_class.control_notes.get(wish.control) for each in clusters)
    form = {
        "words": CONTROL_WORDS[wish.control],
        "ways": ways,
        "way": name,
        "ids": ids,
        "example": example,
        "cluster_id": cluster_id,
        "clusters": list(viewer.clusters.values()),
        "signals": SIGNALS if wish.control is Control.SIGNAL else (),
        "problem": problem,
        "count": len({entry.batch_id or entry.key for entry in entries}) + len(unlisted),
        "task_count": chosen.task_count if any(e.is_batch or e.batch_id for e in entries) else 0,
        "examples": chosen.chosen[:SHOWN_IN_DIALOG],
        "more": len(chosen.chosen[SHOWN_IN_DIALOG:]),
        "of_others": sum(not viewer.owns(entry) for entry in entries),
        "skipped": _by_reason(chosen.skipped),
        "notes": list(dict.fromkeys(filter(None, notes))),
        "keys": Indices.of(entry.key for entry in entries),
        "runs": Indices.of(unlisted),
    }
    return render(request, "active/control.html", form)


def _numbers(folded: str) -> set[int]:
    try:
        numbers = Indices.parse(folded) if folded else Indices(())
        if len(numbers) > selection.MOST_JOBS or max(numbers, default=0) >= 2**63:
            raise ValueError
    except (ValueError, OverflowError):
        raise Conflict("The form is damaged. Close it and try again.") from None
    return set(numbers)


def _as_confirmed(chosen: Selection, wanted: set[int], way: Way, viewer: Viewer) -> list[Target]:
    """Only the jobs that the user was shown the count of, and that are still meant."""
    targets = [each for each in chosen.chosen if each.entry and each.entry.key in wanted]
    targets += [
        each
        for each in chosen.skipped
        if way.is_by_hand or (each.entry and each.entry.key in wanted)
    ]
    gone = wanted - {each.entry.key for each in targets if each.entry}
    why_not = "It had changed, and was no longer among those chosen."
    return targets + [replace(each, why_not=why_not) for each in selection.by_keys(gone, viewer)]


def _by_reason(skipped: Sequence[Target]) -> list[tuple[str, int, str]]:
    """Each reason with how many it is for, and the id of one."""
    example = {each.why_not: each.scheduler_id for each in skipped}
    counts = Counter(each.why_not for each in skipped)
    return [(reason, count, example[reason]) for reason, count in counts.most_common()]


def _order(request: UserRequest, control: Control) -> Order:
    return Order(control, request.POST.get("signal", "") if control is Control.SIGNAL else "")


@require_http_methods(["GET", "POST"])
def one_job(request: UserRequest, cluster_id: str, scheduler_id: str, action: str) -> HttpResponse:
    viewer, control = Viewer(request.user), Control(action)
    found = lookup.find_to_act_on(viewer, cluster_id, scheduler_id, read(request, Place).key)
    words = CONTROL_WORDS[control]
    if request.method == "POST":
        actions.request(_order(request, control), found, viewer)
        return done(f"{words.doing.capitalize()} job {Truncator(found.scheduler_id).chars(40)}.")
    actions.check(control, found, viewer)
    context = {
        "entry": found,
        "words": words,
        "task_count": Selection(control, [Target.of(found)]).task_count,
        "is_own": viewer.owns(found),
        "signals": SIGNALS if control is Control.SIGNAL else (),
        "note": viewer.clusters[cluster_id].adapter_class.control_notes.get(control),
    }
    return render(request, "active/control_one.html", context)


def operation(request: UserRequest, operation_id: int) -> HttpResponse:
    """`?brief` is for the dialog."""
    found: Operation = operations.get(request.user, operation_id)
    is_brief = "brief" in request.GET
    results = Paginator(operations.results(found), SHOWN_IN_DIALOG if is_brief else PAGE_SIZE)
    context = {
        "report": operations.report(found),
        "page": results.get_page(read(request, Place).page),
        "is_brief": is_brief,
    }
    return page_or_fragment(request, "active/operation", context)
