"""Turns errors into responses: JSON for the API, plain text for a page's scripts, or a page."""

import sys

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from jobs.pages import non_utf8
from jobs.pages.responses import is_from_script, status_for
from portal.storage import full_disk
from scheduler.model.errors import ClusterError


def server_error(request: HttpRequest) -> HttpResponse:
    if full_disk.is_cause_of(sys.exception()):
        return _without_database(request, full_disk.message(), 507)
    return defaults.server_error(request)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    # Django reports a session that it could not save as one that was deleted.
    if full_disk.is_cause_of(exception):
        return _without_database(request, full_disk.message(), 507)
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        return _without_database(request, "The request is too large.", 413)
    return defaults.bad_request(request, exception)


def database_is_down(request: HttpRequest) -> HttpResponse:
    message = "The portal's database does not answer. Jobs that are queued or running go on."
    return _without_database(request, message, 503)


def cannot_confirm(request: HttpRequest, message: str) -> HttpResponse:
    """Answer a user who stays signed in, but sees nothing until a cluster confirms their access."""
    return _error_response(request, message, 503)


def _without_database(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    if is_from_script(request):
        return plain_text(message, status)
    # The page is rendered without the request, or base.html would look its user up.
    return HttpResponse(render_to_string("problem.html", {"message": message}), status=status)


def plain_text(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)


def sign_in_has_expired() -> HttpResponse:
    return plain_text("Your sign-in has expired.", 401)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a request that has failed the CSRF check."""
    if is_from_script(request) and not request.user.is_authenticated:
        return sign_in_has_expired()  # The CSRF cookie was cleared together with the session's.
    message = (
        "Nothing was done, because the request did not come from a current page of Jobdeck. "
        "Open the page again, and repeat it there."
    )
    return _error_response(request, message, 403)


class ClusterErrorMiddleware(MiddlewareMixin):
    """The middleware that shows a `ClusterError` from a view as a message with a fitting status."""

    def process_exception(self, request: HttpRequest, problem: Exception) -> HttpResponse | None:
        if isinstance(problem, UnreadablePostError):
            return plain_text("The request was cut off.", 400)
        if not isinstance(problem, ClusterError):
            return None
        return _error_response(request, non_utf8.readable(str(problem)), status_for(problem))


def _error_response(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if is_from_script(request):
        return plain_text(message, status)
    return render(request, "problem.html", {"message": message}, status=status)
