"""A run's output, followed as it is written."""

import hashlib
import posixpath
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone

from jobs.active import inquiries
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters import connections, registry
from jobs.composer import queries, transfers
from jobs.composer.models import Run
from jobs.composer.views.jobs import heading_context
from jobs.pages import names
from jobs.pages.responses import UserRequest
from scheduler.adapters.declarations import Ability
from scheduler.errors import ClusterError, NotFound
from scheduler.requests import Stream
from scheduler.states import State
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


@dataclass(frozen=True)
class Spool:
    """The output that a running job still keeps on its node."""

    task: QueueEntry
    tasks: list[QueueEntry]
    texts: dict[Stream, str]
    problem: str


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
    spool = _spool(request, run)
    if spool and not run.task_counts:  # its files stay empty until it ends
        found = [pane for pane in found if pane.stream not in spool.texts]
    context = {
        "run": run,
        "panes": found,
        "spool": spool,
        "problem": problem,
        "is_growing": _is_growing(run),
    }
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


def _spool(request: UserRequest, run: Run) -> Spool | None:
    cluster = registry.find(run.cluster)
    if not (
        run.is_running and cluster and Ability.SPOOLED_OUTPUT in cluster.adapter_class.abilities
    ):
        return None
    of_run = Q(key=run.entry_key or 0) | Q(batch=run.entry_key or 0)
    running = QueueEntry.objects.filter(of_run, state=State.RUNNING).order_by("task_number")
    if not (tasks := list(running.defer("search_text")[:MOST_CHOICES])):
        return None
    task = next((each for each in tasks if each.scheduler_id == request.GET.get("task")), tasks[0])
    viewer = Viewer(request.user)
    asked = {stream: inquiries.spooled_output(task, viewer, stream) for stream in Stream}
    texts = {stream: each.answer for stream, each in asked.items() if each.answer}
    return Spool(task, tasks, texts, asked[Stream.OUTPUT].problem)


def _files(request: UserRequest, run: Run) -> Files:
    return connections.connect(run.cluster, request.user).files


def _log_path(request: UserRequest, run: Run) -> str:
    path = names.native(request.GET.get("path", ""))
    if is_log(path, run.log_patterns):
        return path
    raise NotFound("That is not one of this run's output files.")


def _is_growing(run: Run) -> bool:
    return not run.is_final or timezone.now() - run.job.updated_at < LATE_WRITES
