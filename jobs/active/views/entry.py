"""One job's page, and the fragments of it that are filled in once the cluster has answered.

In the URL of a fragment, `?again` sends its query to the cluster again.
"""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.shortcuts import render

from jobs.active.access.viewer import Viewer
from jobs.active.entries import chains, lookup
from jobs.active.entries.from_records import as_record
from jobs.active.explanations import diagnosis
from jobs.active.lists.filters import filters_of
from jobs.active.lists.matching import Matching
from jobs.active.models import QueueEntry
from jobs.active.queries import shell_commands, topics
from jobs.active.views import table_rows
from jobs.active.views.parameters import PAGE_SIZE, PageParameters, parse_query
from jobs.clusters.status import data_age
from jobs.pages import states
from jobs.pages.controls import CONTROL_WORDS
from jobs.pages.graphs.drawing import draw
from jobs.pages.responses import UserRequest, page_or_fragment
from scheduler.adapters.capabilities import JobDetails
from scheduler.model.errors import Conflict
from scheduler.model.states import State

MAX_CAUSES = 5


def _find(request: UserRequest, cluster_id: str, scheduler_id: str) -> tuple[Viewer, QueueEntry]:
    viewer = Viewer(request.user)
    return viewer, lookup.find(
        viewer, cluster_id, scheduler_id, parse_query(request, PageParameters).key
    )


def entry(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    """Show a job's page, which for an array includes a page of its tasks."""
    viewer, found = _find(request, cluster_id, scheduler_id)
    parameters = parse_query(request, PageParameters)
    [row] = table_rows.rows([found], viewer)
    is_single = row.is_own and not found.is_batch
    context: dict[str, Any] = {
        "row": row,
        "entry": found,
        "tab": parameters.tab if row.is_own else "",
        "has_details": is_single and row.cluster.adapter_class.has(JobDetails),
        "has_processes": is_single and found.is_running,
        "drawing": draw(chains.graph_of(found, viewer), request.GET),
        "healths": data_age.watch([row.cluster], viewer.statuses),
    }
    if found.is_batch:
        filters = parse_query(request, filters_of(active=found.is_active))
        matching = Matching(filters, viewer, active=found.is_active)
        in_order = (
            matching.tasks_of([found.key]).defer("search_text").order_by("task_number", "key")
        )
        page = Paginator(in_order, PAGE_SIZE).get_page(parameters.page)
        listed = found.tasks.aggregate(n=Sum("task_count", default=0))["n"]
        offered = row.cluster.adapter_class.controls
        context |= {
            "state": matching.filters.state,
            "is_filtered": matching.looks_at_tasks,
            "page": page,
            "tasks": list(map(matching.as_listed, page)),
            "unlisted": found.task_count - listed,
            "controls": [words for each, words in CONTROL_WORDS.items() if each in offered],
        }
    return page_or_fragment(request, "active/entries/entry", context)


def why(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    """Show why the job waits or has failed."""
    viewer, found = _find(request, cluster_id, scheduler_id)
    diagnoses = diagnosis.diagnose(found, viewer, again="again" in request.GET)
    failures = found.tasks.filter(state=State.FAILED).values_list("cause", "exit_code", "signal")
    causes = failures.annotate(n=Count("key")).order_by("-n")[:MAX_CAUSES]
    context = {
        "entry": found,
        "diagnoses": diagnoses,
        "is_own": viewer.owns(found),
        "is_pending": any(each.analysis and each.analysis.is_pending for each in diagnoses),
        "causes": [
            (states.describe(State.FAILED, cause, exit_code, signal), count)
            for cause, exit_code, signal, count in (causes if found.is_batch else ())
        ],
    }
    return render(request, "active/explanations/diagnosis.html", context)


def details(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    """Show the job's attributes as the scheduler gives them, narrowed by the words in `?find`."""
    viewer, found = _find(request, cluster_id, scheduler_id)
    answer = topics.ask_about_job(found, topics.DETAILS, viewer, again="again" in request.GET)
    find = parse_query(request, PageParameters).find
    words = find.casefold().split()
    attributes = [
        (name, value)
        for name, value in (answer.value.attributes if answer.value else ())
        if all(word in f"{name} {value}".casefold() for word in words)
    ]
    context = {"entry": found, "answer": answer, "attributes": attributes, "find": find}
    return render(request, "active/queries/details.html", context)


def processes(request: UserRequest, cluster_id: str, scheduler_id: str) -> HttpResponse:
    """Show the processes on the first node of the user's running job."""
    viewer, found = _find(request, cluster_id, scheduler_id)
    if not viewer.owns(found):
        raise Conflict("Only a job's owner can see its processes.")
    adapter = viewer.clusters[cluster_id].adapter_class
    context: dict[str, Any] = {"entry": found}
    if found.is_running and not found.is_batch:
        again = "again" in request.GET
        context["answer"] = topics.ask_about_job(found, topics.PROCESSES, viewer, again=again)
        context["shell_command"] = shell_commands.shell_in_job(adapter, as_record(found))
    return render(request, "active/queries/processes.html", context)
