"""The places and favourites beside the list, the space there, and the picker of paths."""

import posixpath
from contextlib import suppress

from django.db.models import Sum
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.files import places
from jobs.files.file_tasks import trash
from jobs.files.models import Favourite
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, go_to
from scheduler.file_agent import browsing
from scheduler.file_agent.browsing import Choice
from scheduler.file_agent.remote.bounds import TRASH_PREFIX
from scheduler.model.errors import ClusterError, Refused, TooLarge
from scheduler.workspace.folder import is_within

MAX_FAVOURITES = 50
MAX_COMPLETIONS = 30
MAX_IN_PICKER = 300
MEASURE_SECONDS = 40


def named(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    return render(
        request,
        "files/places.html",
        {"workspace": workspace, "places": places_in(workspace), "directory": path},
    )


def space(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    deleted = trash.of_user(request.user, workspace.cluster.id).aggregate(size=Sum("size"))["size"]
    context = {"deleted": deleted}
    with suppress(ClusterError):
        place = workspace.folder.locate(path or workspace.first_path)
        context["quota"] = places.quota_at(workspace.connection, place)
    return render(request, "files/space.html", context)


def largest(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    measure = browsing.measure(workspace.agent, workspace.folder.absolute(path), MEASURE_SECONDS)
    rows = [
        (
            each,
            None
            if each.name.startswith(TRASH_PREFIX)
            else workspace.link(posixpath.join(path, each.name)),
        )
        for each in measure.largest
    ]
    context = {"workspace": workspace, "measure": measure, "rows": rows, "directory": path}
    return render(request, "files/dialogs/largest.html", context)


@require_POST
@auditing.exempt("It concerns only what a page shows.")
def favourite(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    path = workspace.folder.absolute(path)
    own = Favourite.objects.filter(owner=request.user, cluster=workspace.cluster.id)
    own.filter(pk__in=[each.pk for each in own if each.path == path]).delete()
    if "remove" not in request.GET:
        if own.count() >= MAX_FAVOURITES:
            raise TooLarge(f"You can have {MAX_FAVOURITES} favourites on a cluster. Remove one.")
        Favourite.objects.create(owner=request.user, cluster=workspace.cluster.id, path=path)
    return go_to(request, workspace.link(path))


def complete(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """Return the paths that begin as `path` does, in the form in which that was typed."""
    parent, slash, start = path.rpartition("/")
    choice = Choice(
        query=f"{start}*",
        hidden=False,
        only_directories="files" not in request.GET,
        limit=MAX_COMPLETIONS,
    )
    try:
        entries = browsing.browse(
            workspace.agent, workspace.folder.absolute(parent + slash), choice
        ).entries
    except Refused:
        entries = []
    found = [parent + slash + each.name + "/" * each.is_directory for each in entries]
    return JsonResponse({"paths": [non_utf8.portable(each) for each in found]})


def pick(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """List the directory at or around `path`, for the picker. With `?files`, files too."""
    choice = Choice(hidden=False, only_directories="files" not in request.GET, limit=MAX_IN_PICKER)
    path = workspace.folder.standard(path or workspace.first_path)
    listing = browsing.browse(
        workspace.agent, workspace.folder.absolute(path), choice, may_be_file=bool(path)
    )
    directory = posixpath.dirname(path) if listing.file or listing.file_problem else path
    favourites = Favourite.objects.filter(owner=request.user, cluster=workspace.cluster.id)
    shortcuts = [(x.label, x.path) for x in places_in(workspace)] + [
        (str(x), x.path) for x in favourites
    ]
    context = {
        "listing": listing,
        "rows": [(each, posixpath.join(directory, each.name)) for each in listing.entries],
        "directory": directory,
        "crumbs": workspace.crumbs(directory),
        "shortcuts": shortcuts if workspace.is_whole_cluster else [],
        "can_choose_directory": request.GET.get("files") != "only",
    }
    return render(request, "files/dialogs/picker.html", context)


def places_in(workspace: Workspace) -> list[places.Place]:
    found = places.of_site(workspace.user, workspace.connection)
    return [
        x for x in found if any(is_within(x.real_path, root) for root in workspace.bounds.roots)
    ]
