"""The card that draws a DAG, on the page of its job, of one of its runs, or of its queue entry."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.models import QueueEntry
from jobs.active.queries.query_requests import Answer
from jobs.composer import selectors
from jobs.composer.dags import graphs, queries
from jobs.composer.models import Run
from jobs.pages.graphs.drawing import draw
from jobs.pages.responses import UserRequest
from scheduler.model.dags import Dag


def of_job(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    return _card(request, queries.of_job(job), job.current_run)


def of_run(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    run = selectors.get_run(request.user, job_id, number)
    return _card(request, queries.of_run(run, request.user), run)


def of_entry(request: UserRequest, key: int) -> HttpResponse:
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    return _card(request, queries.of_entry(entry, viewer), entry)


def _card(request: UserRequest, answer: Answer[Dag], job: Run | QueueEntry | None) -> HttpResponse:
    graph = graphs.graph_of(answer.value, job, Viewer(request.user))
    context = {
        "answer": answer,
        "dag": answer.value,
        "drawing": draw(graph, request.GET, noun="node"),
        "is_submitted": job is not None,
        "is_live": job is not None and job.ended_at is None,
    }
    return render(request, "composer/dags/card.html", context)
