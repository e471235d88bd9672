"""Small middleware for caching, session cookies, per-user limits and a full disk."""

from collections.abc import Callable

from django.conf import settings
from django.core.signals import request_finished
from django.http import HttpRequest, HttpResponse

from jobs.clusters.connecting import thread_limits
from jobs.pages.responses import is_from_script
from portal.storage import full_disk

View = Callable[[HttpRequest], HttpResponse]


def disable_caching(get_response: View) -> View:
    """Forbid caching, since one address gives a page or its fragment, and both are soon stale."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


def keep_newer_session(get_response: View) -> View:
    """Keep the response to a page's script from changing the session cookie.

    Django deletes the cookie of a session that has ended. While that response is on its way to one
    tab, another tab may have signed in, and the new cookie would then be deleted.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if is_from_script(request):
            response.cookies.pop(settings.SESSION_COOKIE_NAME, None)
        return response

    return respond


def limit_file_requests(get_response: View) -> View:
    """Mark where each request begins and ends, for the per-user limit on requests for files."""
    # A download ends after its view has returned.
    request_finished.connect(thread_limits.end_request)

    def respond(request: HttpRequest) -> HttpResponse:
        thread_limits.begin_request()
        response = get_response(request)
        if not response.streaming:
            thread_limits.end_request()
        return response

    return respond


def free_space_for_deletion(get_response: View) -> View:
    """Release some reserved disk space, if needed, before a request that deletes something."""

    def respond(request: HttpRequest) -> HttpResponse:
        # The user may have to sign in before they can delete, and signing in stores a session.
        deleting = ("/delete/", "/sign-in/", "/sign-out/")
        if request.method == "DELETE" or request.path_info.endswith(deleting):
            with full_disk.space_for_deletion():
                return get_response(request)
        return get_response(request)

    return respond
