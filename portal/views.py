from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from jobs.clusters.models import ClusterStatus
from jobs.pages.responses import is_from_script


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    try:
        ClusterStatus.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})


def form_expired(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "This page is older than your sign-in. Reload it and try again."
    if is_from_script(request):
        return HttpResponse(message, content_type="text/plain", status=403)
    return render(request, "problem.html", {"message": message}, status=403)
