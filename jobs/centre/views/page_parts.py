"""What the centre adds to other pages: its logo, announcements and messages of the day."""

from csp.constants import HEADER as CSP_HEADER
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from jobs import auditing
from jobs.centre import announcements, config
from jobs.centre.motd import shown_to
from jobs.pages.responses import UserRequest

# An SVG that is opened by itself then runs no script, and has an origin of its own.
LOGO_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
)


@login_not_required
@require_safe
def logo(request: HttpRequest) -> HttpResponse:
    if (picture := config.current().logo) is None:
        raise Http404
    headers = {CSP_HEADER: LOGO_POLICY}
    if request.GET.get("v") == picture.version:
        headers["Cache-Control"] = "max-age=31536000, immutable"
    return HttpResponse(picture.content, picture.media_type, headers=headers)


def motd(request: UserRequest) -> HttpResponse:
    return render(request, "centre/motd_live.html", {"motd": shown_to(request.user)})


def shown_announcements(request: UserRequest) -> HttpResponse:
    return render(request, "centre/shown_live.html", {"centre": config.current()})


@require_POST
@auditing.exempt("It changes only what its user sees.")
def dismiss(request: UserRequest, announcement_id: int, version: int) -> HttpResponse:
    announcements.dismiss(request.user, announcement_id, version)
    return shown_announcements(request)
