"""The views behind “Tell me when it ends”, and the one from which pages collect notifications."""

from dataclasses import asdict

from django.http import HttpResponse, JsonResponse
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.clusters.config import registry
from jobs.clusters.status import data_age
from jobs.composer import notifications, selectors
from jobs.pages.responses import UserRequest, done


@require_POST
@auditing.exempt("It concerns only what the user is told.")
def watch_job(request: UserRequest, job_id: int) -> HttpResponse:
    notifications.watch_job(selectors.get_job(request.user, job_id), "stop" not in request.GET)
    return _confirmation(request)


@require_POST
@auditing.exempt("It concerns only what the user is told.")
def watch_entry(request: UserRequest, key: int) -> HttpResponse:
    entry = lookup.own(Viewer(request.user), key)
    notifications.watch_entry(request.user, entry, "stop" not in request.GET)
    return _confirmation(request)


def _confirmation(request: UserRequest) -> HttpResponse:
    if "stop" in request.GET:
        return done("You will not be told.")
    address = notifications.email_address_of(request.user)
    by_mail = f", and by e-mail to {address}" if address else ""
    response = done(f"You will be told in any open tab of Jobdeck{by_mail}.")
    return trigger_client_event(response, "awaited")


@require_POST
@auditing.exempt("It concerns only what the user is told.")
def collect(request: UserRequest) -> HttpResponse:
    """Return the user's new notifications, and whether any watched job has yet to end."""
    ended = [asdict(each) for each in notifications.take_for_browser(request.user)]
    awaited = set(
        notifications.not_yet_shown(request.user).values_list("entry__cluster", flat=True)
    )
    data_age.watch(each for each in registry.all_clusters() if each.id in awaited)
    return JsonResponse({"ended": ended, "awaited": bool(awaited)})
