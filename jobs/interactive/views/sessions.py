"""The Apps page, a session's own page, and the buttons on a session's card."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.status import data_age
from jobs.composer.audit_subjects import of_job
from jobs.composer.jobs import deletion
from jobs.composer.runs import stopping
from jobs.interactive import addresses, audit_subjects, selectors
from jobs.interactive.catalog import app_list
from jobs.interactive.forms.answers import Answers
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking, notices
from jobs.interactive.views import cards, gallery
from jobs.pages.responses import UserRequest, done, go_to, is_from_script, page_or_fragment
from scheduler.workspace.copying import measure

EARLIER_ON_PAGE = 10
ENDED_CARDS = 1
CARD_KEPT_FOR = timedelta(hours=1)


def page(request: UserRequest) -> HttpResponse:
    shown = _with_cards(request.user)
    context = {"is_set_up": addresses.is_set_up(), **_cards_context(request, shown)}
    return page_or_fragment(request, "interactive/page", context)


def earlier(request: UserRequest) -> HttpResponse:
    others = selectors.sessions_of(request.user).exclude(
        pk__in=[each.pk for each in _with_cards(request.user)]
    )
    listed = Paginator(others, EARLIER_ON_PAGE).get_page(request.GET.get("page"))
    return render(request, "interactive/earlier.html", {"page": listed})


def _with_cards(user: User) -> list[AppSession]:
    """Return the sessions that are under way, and the last that has lately ended."""
    own = selectors.sessions_of(user)
    lately = own.exclude(outcome="").filter(job__updated_at__gt=timezone.now() - CARD_KEPT_FOR)
    shown = {*selectors.active_among(own), *lately.order_by("-job__updated_at")[:ENDED_CARDS]}
    return sorted(shown, key=lambda each: -each.pk)


def session(request: UserRequest, session_id: int) -> HttpResponse:
    shown = selectors.get_session(request.user, pk=session_id)
    context = {"session": shown, **_cards_context(request, [shown])}
    name = "page_live" if is_from_script(request) else "session"
    return render(request, f"interactive/{name}.html", context)


def _cards_context(request: UserRequest, sessions: Sequence[AppSession]) -> dict[str, Any]:
    checking.note_watching(sessions)
    active = {each.job.cluster for each in sessions if not each.is_over}
    return {
        "cards": cards.of_sessions(request.user, sessions),
        "healths": data_age.watch(filter(None, map(registry.find, sorted(active)))),
        "refresh_seconds": 2 if active else 10,
    }


@require_http_methods(["GET", "POST"])
@auditing.action("Stop")
def stop(request: UserRequest, session_id: int) -> HttpResponse:
    stopped = selectors.get_session(request.user, pk=session_id)
    if request.method == "GET":
        return render(request, "interactive/stop.html", {"session": stopped})
    auditing.about(of_job(stopped.job))
    stopping.request_stop(stopped.job)
    return done()


@require_POST
@auditing.action(audit_subjects.LAUNCH)
def launch_again(request: UserRequest, session_id: int) -> HttpResponse:
    earlier = selectors.get_session(request.user, pk=session_id)
    cluster = registry.get(earlier.job.cluster, request.user)
    app = app_list.get(earlier.app, request.user)
    given = Answers(earlier.values, earlier.job.options).for_present_form(app)
    return gallery.launch_or_show_form(request, cluster, app, given, session=earlier.pk)


@require_http_methods(["GET", "POST"])
@auditing.action("Delete job")
def delete(request: UserRequest, session_id: int) -> HttpResponse:
    job = selectors.get_session(request.user, pk=session_id).job
    has_cluster = registry.find(job.cluster) is not None
    if request.method == "GET":
        folders = deletion.removable_folders(job) if has_cluster else []
        context = {"job": job, "folders": [(each.root, measure(each)) for each in folders]}
        return render(request, "interactive/delete.html", context)
    auditing.about(of_job(job))
    deletion.delete(job, files=has_cluster)
    messages.info(request, f"The session of {job.name} was deleted.")
    return go_to(request, reverse("interactive:page"))


@require_POST
@auditing.exempt("It concerns only what the user is told.")
def collect_notices(request: UserRequest) -> HttpResponse:
    taken = [asdict(each) for each in notices.take_for_browser(request.user)]
    checking.note_watching(selectors.active_among(selectors.sessions_of(request.user)))
    return JsonResponse({"ended": taken, "awaited": notices.awaited(request.user).exists()})
