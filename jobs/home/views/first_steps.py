"""The buttons that lead to a first job, a notebook or a terminal in one click.

Each leads to what an earlier click has made, if that is still there.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.background.leases import Leases
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import polling
from jobs.composer import audit_subjects as job_subjects
from jobs.composer import selectors
from jobs.composer.job_templates import catalog
from jobs.composer.jobs import creation
from jobs.interactive import addresses
from jobs.interactive import audit_subjects as app_subjects
from jobs.interactive import selectors as app_sessions
from jobs.interactive.catalog import app_list
from jobs.interactive.forms import answers, software
from jobs.interactive.views import gallery
from jobs.pages.responses import UserRequest, go_to
from jobs.terminal import audit_subjects as terminal_subjects
from jobs.terminal import opening
from jobs.terminal import selectors as terminals
from jobs.terminal.models import Kind
from scheduler.model.errors import Refused, Unsupported

FIRST_TEMPLATE = "hello"
NOTEBOOK_APP = "jupyter"
MAX_TRIES = 60  # The page waits for a second between them.
LEASES = Leases("first step", timedelta(seconds=45))

View = Callable[[UserRequest], HttpResponse]


def _one_at_a_time(view: View) -> View:
    """Make a second click, even in another tab, wait until the first has been carried out."""

    @wraps(view)
    def respond(request: UserRequest) -> HttpResponse:
        with LEASES.hold(request.user.pk, view.__name__) as is_held:
            return view(request) if is_held else _try_again(request, "Still working on it…")

    return respond


@require_POST
@auditing.action("New job")
@_one_at_a_time
def job(request: UserRequest) -> HttpResponse:
    user = request.user
    cluster, template = creation.default_cluster(user), catalog.get(FIRST_TEMPLATE, user)
    drafts = selectors.jobs_of(user).filter(runs=None, is_archived=False, deletion="")
    if draft := drafts.filter(name=template.manifest.name, cluster=cluster.id).first():
        return _go_to_existing(request, draft.get_absolute_url())
    try:
        made = creation.from_template(user, template, cluster_id=cluster.id)
    except Refused as refusal:
        auditing.refused(auditing.INVALID)
        messages.info(request, f"No job was made. {refusal}")
        return go_to(request, reverse("composer:new"))
    auditing.done(job_subjects.of_job(made))
    return go_to(request, made.get_absolute_url())


@require_POST
@auditing.action(app_subjects.LAUNCH)
@_one_at_a_time
def notebook(request: UserRequest) -> HttpResponse:
    user = request.user
    if not addresses.is_set_up():
        raise Unsupported(addresses.NOT_SET_UP)
    own = app_sessions.sessions_of(user).filter(app=NOTEBOOK_APP)
    for session in app_sessions.active_among(own):
        if not (session.is_over or (session.run and session.run.is_stopping)):
            return _go_to_existing(request, session.get_absolute_url())

    cluster, app = gallery.usual_cluster(user), app_list.get(NOTEBOOK_APP, user)
    # This is read first, because the search for software may end while the next lines run.
    is_searched = software.choices_for(user, cluster, app).is_known
    summary = gallery.launch_summary(user, cluster, app)
    if summary["is_one_click"]:
        given = answers.last_or_defaults(user, cluster, app)
        return gallery.launch_or_show_form(request, cluster, app, given)
    if not is_searched and _may_answer(cluster) and _tries(request) < MAX_TRIES:
        return _try_again(request, f"Looking for {app.name} on {cluster.title}…")
    auditing.skip()
    if summary["is_nowhere"]:
        messages.info(request, f"{app.name} was not found on {cluster.title}.")
    return go_to(request, reverse("interactive:form", args=[cluster.id, app.id]))


@require_POST
@auditing.action(terminal_subjects.OPEN)
@_one_at_a_time
def terminal(request: UserRequest) -> HttpResponse:
    user = request.user
    if shell := terminals.terminals_of(user).filter(kind=Kind.LOGIN, ended_at=None).last():
        return _go_to_existing(request, shell.get_absolute_url())
    usual = creation.default_cluster(user)
    cluster = usual if usual.terminals else next(iter(terminals.clusters_of(user)), usual)
    return go_to(request, opening.on_login_node(user, cluster.id).get_absolute_url())


def _go_to_existing(request: UserRequest, address: str) -> HttpResponse:
    auditing.skip()
    return go_to(request, address)


def _try_again(request: UserRequest, why: str) -> HttpResponse:
    """Return a line that says why the user waits, and that repeats the request."""
    auditing.skip()
    return render(request, "home/waiting.html", {"why": why, "tries": _tries(request) + 1})


def _tries(request: UserRequest) -> int:
    text = request.GET.get("tries", "")
    return int(text[:6]) if text.isascii() and text.isdecimal() else 0


def _may_answer(cluster: Cluster) -> bool:
    return not polling.statuses([cluster])[cluster.id].problem
