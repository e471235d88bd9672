"""The page of a cluster's software, and the dialog in which a module is picked."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.software import catalog, module_search

PAGE_SIZE = 50
MAX_SEARCH_LENGTH = 200


def page(request: UserRequest, cluster_id: str) -> HttpResponse:
    context = _search(request, cluster_id)
    found, words = context["found"], context["q"].casefold().split()
    context["shows_environments"] = request.GET.get("show") == "environments"
    context["environments"] = [
        each
        for each in (found.environments if found else ())
        if all(
            word in each.programs or word in f"{each.kind} {each.path}".casefold() for word in words
        )
    ]
    return page_or_fragment(request, "software/page", context)


def picker(request: UserRequest, cluster_id: str) -> HttpResponse:
    return render(request, "software/picker_dialog.html", _search(request, cluster_id))


def choices(request: UserRequest, cluster_id: str) -> HttpResponse:
    return render(request, "software/choices_live.html", _search(request, cluster_id))


@auditing.exempt("It only reads from the cluster.")
@require_POST
def refresh(request: UserRequest, cluster_id: str) -> HttpResponse:
    catalog.refresh(request.user, registry.get(cluster_id, request.user))
    # The usual answer, `done`, would close a dialog from which the picker was opened.
    return HttpResponse(status=204, headers={"HX-Trigger": "software-requested"})


def _search(request: UserRequest, cluster_id: str) -> dict[str, Any]:
    cluster = registry.get(cluster_id, request.user)
    found = catalog.found_on(request.user, cluster)
    typed = request.GET.get("q", "")[:MAX_SEARCH_LENGTH]
    modules = module_search.matching(found.modules if found else (), typed)
    shown = Paginator(modules, PAGE_SIZE).get_page(request.GET.get("page"))
    return {"cluster": cluster, "found": found, "q": typed, "page": shown}
