"""A run's output, followed as it is written."""

import hashlib
import posixpath
from dataclasses import dataclass
from datetime import timedelta

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone

from jobs.clusters import connections
from jobs.composer import queries, transfers
from jobs.composer.models import Run
from jobs.composer.views.jobs import heading_context
from jobs.pages import names
from jobs.pages.responses import UserRequest
from scheduler.errors import ClusterError, NotFound
from scheduler.requests import Stream
from scheduler.transports.files import Files
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import find_logs, is_log, read_tail

# A network file system can show a job's last lines well after the job has ended.
LATE_WRITES = timedelta(seconds=90)
MOST_CHOICES = 1000


@dataclass(frozen=True)
class Pane:
    """One stream of a run, or of one of its tasks."""

    stream: Stream
    path: str
    paths: list[str]
    number: int  # of the run

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(path, posixpath.basename(path)) for path in self.paths[:MOST_CHOICES]]

    @property
    def id(self) -> str:
        return "log-" + hashlib.sha256(f"{self.number} {self.path}".encode()).hexdigest()[:12]


def output(request: UserRequest, job_id: int) -> HttpResponse:
    job = queries.get_job(request.user, job_id)
    numbers = list(job.runs.values_list("number", flat=True))
    wanted = [number for number in numbers if str(number) == request.GET.get("run")]
    context = {"number": max(wanted or numbers, default=None), "numbers": numbers}
    return render(request, "composer/job/output.html", heading_context(job) | context)


def panes(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    run = queries.get_run(request.user, job_id, number)
    found, problem = [], ""
    try:
        logs = find_logs(_files(request, run), run.log_patterns)
    except ClusterError as error:
        logs, problem = [], str(error)
    for stream in Stream:
        if paths := [names.portable(log.path) for log in logs if log.stream is stream]:
            chosen = request.GET.get(stream, "")
            found.append(Pane(stream, chosen if chosen in paths else paths[0], paths, number))
    context = {"run": run, "panes": found, "problem": problem, "is_growing": _is_growing(run)}
    return render(request, "composer/job/panes.html", context)


def tail(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    run = queries.get_run(request.user, job_id, number)
    path = _log_path(request, run)
    offset = request.GET.get("offset", "")
    context = {
        "run": run,
        "path": names.portable(path),
        "tail": read_tail(
            _files(request, run), path, int(offset[:18]) if offset.isdecimal() else 0
        ),
        "is_growing": _is_growing(run),
    }
    return HttpResponse(render_to_string("composer/job/tail.html", context).strip())


def download(request: UserRequest, job_id: int, number: int) -> HttpResponseBase:
    run = queries.get_run(request.user, job_id, number)
    directory, name = posixpath.split(_log_path(request, run))
    return transfers.download(Folder(_files(request, run), directory), name)


def _files(request: UserRequest, run: Run) -> Files:
    return connections.connect(run.cluster, request.user).files


def _log_path(request: UserRequest, run: Run) -> str:
    path = names.native(request.GET.get("path", ""))
    if is_log(path, run.log_patterns):
        return path
    raise NotFound("That is not one of this run's output files.")


def _is_growing(run: Run) -> bool:
    return not run.is_final or timezone.now() - run.job.updated_at < LATE_WRITES
