"""The cards with a run's legs, and with the jobs that it has submitted."""

from collections import Counter
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from jobs.composer import selectors
from jobs.composer.child_jobs import outcomes
from jobs.composer.markers import leg_table
from jobs.composer.models import Run
from jobs.pages.responses import UserRequest
from jobs.pages.states import Progress
from scheduler.model.states import State

PAGE_SIZE = 25
MAX_LEGS_SHOWN = 50


def cards_context(run: Run | None) -> dict[str, Any]:
    """Return what a page needs for `runs/legs.html` and `runs/children.html`."""
    if run is None:
        return {}
    legs = leg_table.rows(run)
    return {
        "has_children": run.children.exists(),
        "legs": legs[-MAX_LEGS_SHOWN:],
        "leg_count": len(legs),
        "most_legs": (run.options.continue_times or 0) + 1,
    }


def children(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    run = selectors.get_run(request.user, job_id, number)
    found = list(run.children.all())
    progress = Progress(Counter(each.state for each in found))
    state = request.GET.get("submitted", "")
    chosen = [each for each in found if each.state == state] if state in list(State) else found
    context = {
        "run": run,
        "progress": progress,
        "state": state,
        "page": Paginator(chosen, PAGE_SIZE).get_page(request.GET.get("submitted_page")),
        "has_generations": any(each.parent_id != run.scheduler_id for each in found),
        "worst": None if progress.left or not run.is_final else outcomes.worst_child(run, found),
    }
    return render(request, "composer/runs/children_live.html", context)
