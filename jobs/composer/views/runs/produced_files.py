"""The list of the files that a run produced, and a short preview of each."""

from dataclasses import replace
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.models import Run
from jobs.composer.provenance import produced_files
from jobs.composer.provenance.produced_files import ProducedFile
from jobs.composer.views import files
from jobs.files import workspaces
from jobs.files.previews import kinds, tables
from jobs.files.previews.kinds import Preview
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from scheduler.file_agent import browsing
from scheduler.model.errors import ClusterError
from scheduler.workspace.folder import normalize
from scheduler.workspace.logs import terminal_text

PAGE_SIZE = 25
PREVIEW_BYTES = 4096
PREVIEW_ROWS = 10
MAX_SHOWN_IMAGE_BYTES = 5 * 1024**2  # A larger picture is loaded only when its row is opened.


def listing(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    run = selectors.get_run(request.user, job_id, number)
    context: dict[str, Any] = {"shown": run}
    try:
        connection = connections.connect(run.cluster, request.user)
        if record := produced_files.record(run, connection):
            pages = Paginator(produced_files.files_in(record), PAGE_SIZE)
            page = pages.get_page(request.GET.get("page"))
            found = produced_files.as_they_are_now(run, list(page), connection)
            workspace, start = _workspace_of(run)
            context |= {
                "record": record,
                "page": page,
                "rows": [_row(each, workspace, start) for each in found],
                "is_late": produced_files.is_late(record, run),
                "overlapping": produced_files.overlapping(run),
            }
    except ClusterError as problem:
        context["problem"] = str(problem)
    return render(request, "composer/provenance/produced_files.html", context)


def _workspace_of(run: Run) -> tuple[Workspace, str]:
    """Return the workspace that shows the run's files, and what their paths begin with there."""
    job = run.job
    if (job.cluster, job.directory) == (run.cluster, run.directory):
        return files.of_job(job.owner, job.pk), ""
    return workspaces.of_cluster(job.owner, run.cluster), f"{run.directory}/"


def _row(file: ProducedFile, workspace: Workspace, start: str) -> dict[str, Any]:
    kind = kinds.of_name(file.path)
    return {
        "file": file,
        "icon": kinds.ICONS.get(kind, "document") if kind else "document",
        "is_image": kind is Preview.IMAGE,
        "is_open": kind is Preview.IMAGE and file.size <= MAX_SHOWN_IMAGE_BYTES,
        "address": workspace.link(start + (file.place or file.path)),
        "raw_address": workspace.link(start + file.place, "raw/"),
    }


def preview(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    """Show the first rows of a table, or the first lines of a text."""
    run = selectors.get_run(request.user, job_id, number)
    path = normalize(non_utf8.native(request.GET.get("path", "")))
    context: dict[str, Any] = {}
    try:
        workspace, start = _workspace_of(run)
        place, kind = workspace.folder.absolute(start + path), kinds.of_name(path)
        if kind is Preview.TABLE:
            table = tables.read(workspace.agent, place)
            is_partial = table.is_partial or len(table.rows) > PREVIEW_ROWS
            context["table"] = replace(table, rows=table.rows[:PREVIEW_ROWS], is_partial=is_partial)
        elif kind in (None, Preview.MARKDOWN):
            window = browsing.read_window(workspace.agent, place, PREVIEW_BYTES, start=0)
            if b"\0" not in window.data:
                context |= {"text": terminal_text(window.data), "window": window}
    except ClusterError as problem:
        context["problem"] = str(problem)
    return render(request, "composer/provenance/preview.html", context)
