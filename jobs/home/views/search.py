"""The search's own page, and the results for the box that every page has."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.home.search import groups, sources
from jobs.pages.responses import UserRequest, done, page_or_fragment

# Each is the most results of one kind.
IN_BOX = 5
ON_PAGE = 25
MAX_LENGTH = 1000
MAX_WORDS = 20


def page(request: UserRequest) -> HttpResponse:
    return page_or_fragment(request, "home/search/page", _context(request, ON_PAGE))


def options(request: UserRequest) -> HttpResponse:
    return render(request, "home/search/options.html", _context(request, IN_BOX))


@require_POST
@auditing.exempt("It only looks.")
def read_clusters(request: UserRequest) -> HttpResponse:
    sources.read_clusters(Viewer(request.user))
    return done()


def _context(request: UserRequest, most_of_a_kind: int) -> dict[str, Any]:
    typed = request.GET.get("q", "")[:MAX_LENGTH].replace("\0", " ")
    text = " ".join(typed.split()[:MAX_WORDS])
    return {"q": text, "found": groups.search(Viewer(request.user), text, most_of_a_kind)}
