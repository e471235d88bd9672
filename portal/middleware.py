from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from jobs.pages import names
from jobs.pages.responses import is_from_script, status_for
from scheduler.errors import ClusterError

View = Callable[[HttpRequest], HttpResponse]


def uncached(get_response: View) -> View:
    """One address gives a page or its fragment, and either is stale within seconds."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


def database_is_down(request: HttpRequest) -> HttpResponse:
    message = "The portal's database does not answer. Jobs that are queued or running go on."
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": message}, status=503)
    if is_from_script(request):
        return HttpResponse(message, content_type="text/plain; charset=utf-8", status=503)
    # Without the request, or the page's frame would look its user up.
    return HttpResponse(render_to_string("problem.html", {"message": message}), status=503)


class ExplainProblems(MiddlewareMixin):
    """Shows a `ClusterError` as its message: plain for the page's scripts, else as a page."""

    def process_exception(self, request: HttpRequest, problem: Exception) -> HttpResponse | None:
        if not isinstance(problem, ClusterError):
            return None
        message, status = names.readable(str(problem)), status_for(problem)
        if is_from_script(request):
            return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
        return render(request, "problem.html", {"message": message}, status=status)
