import sys
from collections.abc import Callable

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.core.signals import request_finished
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from jobs.clusters import crowding
from jobs.pages import names
from jobs.pages.responses import is_from_script, status_for
from portal import full_disk
from scheduler.errors import ClusterError

View = Callable[[HttpRequest], HttpResponse]


def uncached(get_response: View) -> View:
    """One address gives a page or its fragment, and either is stale within seconds."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


def counted(get_response: View) -> View:
    """Marks where a request begins and ends, for the cap on those that touch files."""
    request_finished.connect(crowding.end_request)  # a download ends after its view has

    def respond(request: HttpRequest) -> HttpResponse:
        crowding.begin_request()
        response = get_response(request)
        if not response.streaming:
            crowding.end_request()
        return response

    return respond


def with_room_to_delete(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        # The way to deleting may lead through signing in, which stores a session.
        if request.method == "DELETE" or request.path_info.endswith(("/delete/", "/sign-in/")):
            full_disk.make_room()
        return get_response(request)

    return respond


def server_error(request: HttpRequest) -> HttpResponse:
    if full_disk.is_cause_of(sys.exception()):
        return _without_database(request, full_disk.message(), 507)
    return defaults.server_error(request)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if full_disk.is_cause_of(exception):  # Django takes a session that was not saved for deleted
        return _without_database(request, full_disk.message(), 507)
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        return _without_database(request, "The request is too large.", 413)
    return defaults.bad_request(request, exception)


def database_is_down(request: HttpRequest) -> HttpResponse:
    message = "The portal's database does not answer. Jobs that are queued or running go on."
    return _without_database(request, message, 503)


def _without_database(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    if is_from_script(request):
        return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
    # Without the request, or the page's frame would look its user up.
    return HttpResponse(render_to_string("problem.html", {"message": message}), status=status)


class ExplainProblems(MiddlewareMixin):
    """Shows a `ClusterError` as its message: plain for the page's scripts, else as a page."""

    def process_exception(self, request: HttpRequest, problem: Exception) -> HttpResponse | None:
        if not isinstance(problem, ClusterError):
            return None
        message, status = names.readable(str(problem)), status_for(problem)
        if is_from_script(request):
            return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
        return render(request, "problem.html", {"message": message}, status=status)
