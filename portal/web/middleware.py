"""What is done around every request."""

from collections.abc import Callable

from django.conf import settings
from django.core.signals import request_finished
from django.http import HttpRequest, HttpResponse

from jobs.clusters.connecting import thread_limits
from jobs.pages.responses import is_from_script
from portal.storage import full_disk

View = Callable[[HttpRequest], HttpResponse]


def uncached(get_response: View) -> View:
    """One address gives a page or its fragment, and either is stale within seconds."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


def keeping_newer_session(get_response: View) -> View:
    """Keep the answer to a page's script from changing the session's cookie.

    Django deletes the cookie of a session that has ended. While that answer to one tab is on its
    way, another tab may have signed in, and it is the new cookie that would be deleted.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if is_from_script(request):
            response.cookies.pop(settings.SESSION_COOKIE_NAME, None)
        return response

    return respond


def counted(get_response: View) -> View:
    """Marks where a request begins and ends, for the cap on those that touch files."""
    request_finished.connect(thread_limits.end_request)  # a download ends after its view has

    def respond(request: HttpRequest) -> HttpResponse:
        thread_limits.begin_request()
        response = get_response(request)
        if not response.streaming:
            thread_limits.end_request()
        return response

    return respond


def with_room_to_delete(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        # The way to deleting may lead through signing in, which stores a session.
        deleting = ("/delete/", "/sign-in/", "/sign-out/")
        if request.method == "DELETE" or request.path_info.endswith(deleting):
            full_disk.make_room()
        return get_response(request)

    return respond
