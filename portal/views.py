from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from jobs.pages.responses import is_from_script


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "This page is older than your sign-in. Reload it and try again."
    if is_from_script(request):
        return HttpResponse(message, content_type="text/plain", status=403)
    return render(request, "problem.html", {"message": message}, status=403)
