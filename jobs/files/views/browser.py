"""The page that lists a directory, and shows a file beside it."""

import math
import posixpath
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from jobs.clusters.config import registry
from jobs.files.models import Favourite
from jobs.files.previews import kinds
from jobs.files.previews.kinds import Preview
from jobs.files.views import viewer
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, is_from_script
from scheduler.file_agent import browsing
from scheduler.file_agent.browsing import Choice, Entry, Listing
from scheduler.model.errors import ClusterError, NotFound, Refused

PAGE_SIZE = 100
# A page's pictures load at once, and each is one of the user's limited requests for files.
GALLERY_SIZE = 18
REFRESH_SECONDS = 10
COLUMNS = {"name": "Name", "size": "Size", "modified": "Modified", "owner": "Owner"}


@dataclass(frozen=True)
class Row:
    entry: Entry
    path: str
    address: str
    icon: str

    @property
    def key(self) -> str:
        """The path in a form that addresses and forms leave as it is."""
        return quote(non_utf8.portable(self.path), safe="")


def first_cluster(request: UserRequest) -> HttpResponse:
    """Lead to the cluster whose files were looked at last."""
    usable = [each.id for each in registry.usable_by(request.user)]
    if not usable:
        raise NotFound("There is no cluster that you can use.")
    last = request.session.get("files-cluster")
    return redirect("files:browse", last if last in usable else usable[0])


def browse(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """List the directory `path`, or show the file `path` beside the list of its directory."""
    choice = choice_of(request.GET)
    try:
        path = workspace.folder.standard(path if "path" in request.GET else workspace.first_path)
        place = workspace.folder.absolute(path)
        listing = browsing.browse(workspace.agent, place, choice, may_be_file=bool(path))
    except ClusterError as problem:
        if is_from_script(request) and not isinstance(problem, Refused):
            raise  # The page keeps the list that it has, and says why that is old.
        listing = Listing(entries=[], count=0, offset=0, problem=str(problem))
    is_file = bool(listing.file or listing.file_problem)
    directory = posixpath.dirname(path) if is_file else path
    context = {"workspace": workspace, "cluster": workspace.cluster, "file": path * is_file}
    context |= _listing_context(request, workspace, directory, choice, listing)
    if is_from_script(request):
        return render(request, "files/listing.html", context)
    if listing.file:
        context |= viewer.context_for(request, workspace, path, listing.file)
    if workspace.is_whole_cluster:
        context |= _cluster_context(request, workspace, directory)
    return render(request, "files/page.html", context | workspace.frame_context())


def choice_of(query: QueryDict) -> Choice:
    is_gallery = query.get("view") == "gallery"
    size, page = GALLERY_SIZE if is_gallery else PAGE_SIZE, query.get("page", "")
    order = query.get("sort", "")
    return Choice(
        query=non_utf8.native(query.get("q", "")[:255]),
        below=bool(query.get("below")),
        hidden=bool(query.get("hidden")),
        suffixes=kinds.SUFFIXES[Preview.IMAGE] if is_gallery else (),
        sort=order.lstrip("-") if order.lstrip("-") in browsing.ORDERS else "name",
        descending=order.startswith("-"),
        offset=max(int(page[:9]) - 1, 0) * size if page.isascii() and page.isdecimal() else None,
        limit=size,
    )


def _listing_context(
    request: UserRequest, workspace: Workspace, directory: str, choice: Choice, listing: Listing
) -> dict[str, Any]:
    def kept(*names: str) -> dict[str, str]:
        return {name: request.GET[name] for name in names if request.GET.get(name)}

    for_directories = kept("sort", "hidden")
    is_search = bool(choice.below and choice.query)
    for_files = for_directories if is_search else kept("sort", "hidden", "q", "view")
    rows = []
    for entry in listing.entries:
        path = posixpath.join(directory, entry.name)
        address = workspace.link(path, **for_directories if entry.is_directory else for_files)
        rows.append(Row(entry, path, address, _icon(entry, path == workspace.script)))
    try:
        crumbs, full_path = workspace.crumbs(directory), workspace.folder.absolute(directory)
    except ClusterError:
        crumbs, full_path = workspace.crumbs("/" * workspace.is_whole_cluster), ""
    pages = Paginator(range(listing.count), choice.limit)
    return {
        "listing": listing,
        "rows": rows,
        "choice": choice,
        "is_search": is_search,
        "is_gallery": bool(choice.suffixes),
        "has_images": any(kinds.of_name(row.path) is Preview.IMAGE for row in rows),
        "page": pages.get_page(listing.offset // choice.limit + 1),
        "directory": directory,
        "full_path": full_path,
        "crumbs": [(name, workspace.link(path, **for_directories)) for name, path in crumbs],
        "columns": [(key, title, _next_order(choice, key)) for key, title in COLUMNS.items()],
        # A list that costs the file system much is not asked for again and again.
        "refresh_seconds": 0
        if is_search
        else REFRESH_SECONDS * math.ceil(listing.count / 5000 or 1),
    }


def _next_order(choice: Choice, column: str) -> str:
    is_descending = (
        not choice.descending if choice.sort == column else column in ("size", "modified")
    )
    return "-" * is_descending + column


def _icon(entry: Entry, is_script: bool) -> str:
    if entry.is_directory or entry.link_target:
        return "folder" if entry.is_directory else "link"
    preview = kinds.of_name(entry.name)
    return "command-line" if is_script else kinds.ICONS.get(preview or Preview.TEXT, "document")


def _cluster_context(request: UserRequest, workspace: Workspace, directory: str) -> dict[str, Any]:
    clusters = registry.usable_by(request.user)
    if request.session.get("files-cluster", clusters[0].id) != workspace.cluster.id:
        request.session["files-cluster"] = workspace.cluster.id
    favourites = list(Favourite.objects.filter(owner=request.user, cluster=workspace.cluster.id))
    return {
        "clusters": clusters,
        "favourites": sorted(favourites, key=str),
        "is_favourite": directory in [each.path for each in favourites],
        "title": posixpath.basename(directory) or "Files",
    }
