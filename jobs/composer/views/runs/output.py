"""The views that show, follow and download the output of a run or of a user's queue entry."""

import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import wraps
from typing import Any

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.active.models import QueueEntry
from jobs.active.queries import topics
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.output import job_logs, log_watching, origins
from jobs.composer.output.job_logs import LATE_WRITE_MARGIN, FoundLogs, JobLogs
from jobs.composer.views.jobs.heading import heading_context
from jobs.files.transfers import downloads
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.model.errors import ClusterError, Conflict, NotFound
from scheduler.model.reports import Origin
from scheduler.model.requests import Stream
from scheduler.model.states import State
from scheduler.transports.files import Files
from scheduler.workspace.logs import Log, Tail, read_tail

MAX_CHOICES = 1000
MAX_NOTICES = 2
TAIL_SECONDS = 1
QUIET_TAIL_SECONDS = 3  # This is for a log that has gained nothing, and that the server watches.


@dataclass(frozen=True, kw_only=True)
class OutputSource:
    """The run or queue entry whose output is shown."""

    address: str  # The routes panes/, tail/ and download/ are below this address.
    cluster: str
    logs: Callable[[], JobLogs]
    has_patterns: bool
    entry_key: int | None
    state: State
    is_array: bool
    changed_at: datetime
    is_pending: bool = False  # Whether the scheduler is still being asked where the files are.
    problem: str = ""

    @property
    def is_growing(self) -> bool:
        return is_growing(self.state, self.changed_at)


def is_growing(state: State, changed_at: datetime) -> bool:
    """Return whether a job's output may still grow, so that the page keeps following it.

    A network file system can show a job's last lines well after the job has ended.
    """
    return not state.is_final or timezone.now() - changed_at < LATE_WRITE_MARGIN


@dataclass(frozen=True)
class Pane:
    """The part of the page that shows the output or the errors of a job or of one task."""

    stream: Stream
    path: str
    paths: list[str]
    log: Log
    caveat: str
    source: OutputSource

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(path, posixpath.basename(path)) for path in self.paths[:MAX_CHOICES]]

    @property
    def id(self) -> str:
        place = f"{self.source.address} {self.path}"
        return "log-" + hashlib.sha256(place.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class OutputOnNode:
    """The output that a running job still keeps on its node."""

    task: QueueEntry
    tasks: list[QueueEntry]
    texts: dict[Stream, str]
    problem: str


def _of_run(request: UserRequest, job_id: int, number: int) -> OutputSource:
    run = selectors.get_run(request.user, job_id, number)
    return OutputSource(
        address=reverse("composer:run", args=[job_id, number]),
        cluster=run.cluster,
        logs=lambda: JobLogs.of_run(connections.connect(run.cluster, request.user).files, run),
        has_patterns=bool(run.log_patterns),
        entry_key=run.entry_key,
        state=State(run.state),
        is_array=bool(run.task_counts),
        changed_at=run.job.updated_at,
    )


def _of_entry(request: UserRequest, key: int) -> OutputSource:
    viewer = Viewer(request.user)
    entry = lookup.own(viewer, key)
    origin = origins.origin_of(entry, viewer)
    return OutputSource(
        address=reverse("composer:of-entry", args=[key]),
        cluster=entry.cluster,
        logs=lambda: origins.logs_of(entry, origin.value or Origin(), viewer),
        has_patterns=bool(origin.value and origin.value.logs),
        entry_key=key,
        state=State(entry.state),
        is_array=entry.is_batch,
        changed_at=entry.changed_at,
        is_pending=origin.is_pending and not origin.value,
        problem="" if origin.value else origin.problem,
    )


def _with_source(
    view: Callable[[UserRequest, OutputSource], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def resolve(request: UserRequest, **route: int) -> HttpResponseBase:
        return view(request, (_of_entry if "key" in route else _of_run)(request, **route))

    return resolve


def output(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    numbers = list(job.runs.values_list("number", flat=True))
    wanted = [number for number in numbers if str(number) == request.GET.get("run")]
    context = {"number": max(wanted or numbers, default=None), "numbers": numbers}
    return render(request, "composer/runs/output.html", heading_context(job) | context)


@_with_source
def panes(request: UserRequest, source: OutputSource) -> HttpResponse:
    found, problem, logs, has_started = [], source.problem, FoundLogs(), True
    try:
        source_logs = source.logs()
        logs, has_started = source_logs.find(), job_logs.has_started(source_logs.job)
    except ClusterError as error:
        problem = str(error)
    for stream in Stream:
        if by_path := {
            non_utf8.portable(log.path): log for log in logs.own if log.stream is stream
        }:
            chosen = request.GET.get(stream, "")
            chosen = chosen if chosen in by_path else next(iter(by_path))
            log = by_path[chosen]
            found.append(Pane(stream, chosen, list(by_path), log, logs.caveat(log), source))
    spool = _spooled_output(request, source)
    if spool and not source.is_array:  # The job's files stay empty until it ends.
        found = [pane for pane in found if pane.stream not in spool.texts]
    context = {
        "source": source,
        "panes": found,
        "spool": spool,
        "problem": problem,
        "has_started": has_started,
        "overwritten": [
            (non_utf8.portable(log.path), logs.caveat(log))
            for log in logs.overwritten[:MAX_NOTICES]
        ],
        "more_overwritten": len(logs.overwritten[MAX_NOTICES:]),
    }
    return render(request, "composer/runs/panes.html", context)


@_with_source
def tail(request: UserRequest, source: OutputSource) -> HttpResponse:
    """Return the lines that a log has gained since `offset`, for the page to append."""
    logs = _logs_named(request, source)
    found = logs.find()
    context: dict[str, Any] = {"source": source, "path": request.GET.get("path", "")}
    if found.own:
        offset, check = (_number(request, name) for name in ("offset", "check"))
        context["tail"] = read = read_tail(logs.files, found.own[0], offset or 0, check)
        context |= _follow(request, source, logs.files, found.own[0], read)
    elif found.overwritten:
        context["note"] = found.caveat(found.overwritten[0])
    else:
        raise NotFound("That output file does not exist.")
    return HttpResponse(render_to_string("composer/runs/tail.html", context).strip())


def _follow(
    request: UserRequest, source: OutputSource, files: Files, log: Log, read: Tail
) -> dict[str, Any]:
    """Watch a growing log for the page, and return when and on what topic the page asks again."""
    if not source.is_growing:
        return {"refresh_seconds": 0}
    is_watched = (
        "Hears-Changes" in request.headers
        and log.end is None
        and log_watching.watch(request.user.pk, source.cluster, files, log)
    )
    is_quiet = is_watched and not (read.lines or read.unfinished_line)
    return {
        "refresh_seconds": QUIET_TAIL_SECONDS if is_quiet else TAIL_SECONDS,
        "topic": log_watching.topic_of(source.cluster, log),
    }


@_with_source
def download(request: UserRequest, source: OutputSource) -> HttpResponseBase:
    """Download the job's part of a log.

    With `?whole`, download the file as it is now, whoever has written to it.
    """
    logs = _logs_named(request, source)
    found = logs.find()
    if "whole" in request.GET:
        found = FoundLogs(
            [replace(log, start=0, end=None) for log in found.own + found.overwritten]
        )
    elif found.overwritten:
        raise Conflict(found.caveat(found.overwritten[0]))
    if not found.own:
        raise NotFound("That output file does not exist.")
    return downloads.download_log(logs.files, found.own[0])


def _spooled_output(request: UserRequest, source: OutputSource) -> OutputOnNode | None:
    cluster = registry.find(source.cluster)
    has_spool = cluster and cluster.adapter_class.has(SpooledOutput)
    if not (has_spool and source.entry_key and source.state is State.RUNNING):
        return None
    of_source = Q(key=source.entry_key) | Q(batch=source.entry_key)
    running = QueueEntry.objects.filter(of_source, state=State.RUNNING).order_by("task_number")
    if not (tasks := list(running.defer("search_text")[:MAX_CHOICES])):
        return None
    task = next((each for each in tasks if each.scheduler_id == request.GET.get("task")), tasks[0])
    viewer = Viewer(request.user)
    asked = {each: topics.ask_about_job(task, topics.SPOOLED[each], viewer) for each in Stream}
    texts = {stream: each.value for stream, each in asked.items() if each.value}
    return OutputOnNode(task, tasks, texts, asked[Stream.OUTPUT].problem)


def _logs_named(request: UserRequest, source: OutputSource) -> JobLogs:
    logs = source.logs().only(non_utf8.native(request.GET.get("path", "")))
    if not logs.patterns:
        raise NotFound("That is not one of this job's output files.")
    return logs


def _number(request: UserRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text[:18]) if text.isdecimal() else None
