"""The views that browse, edit, upload, download, rename and delete the files of a workspace."""

import json
import posixpath
from itertools import accumulate
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer.audit_subjects import file_action
from jobs.composer.files import transfers
from jobs.composer.files.forms import PathForm
from jobs.composer.views.files.workspaces import Workspace, in_workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, cleaned, done, go_to, is_from_script
from scheduler.model.errors import ClusterError, Refused
from scheduler.transports.files import Kind
from scheduler.workspace.copying import measure
from scheduler.workspace.folder import normalize
from scheduler.workspace.text_files import read_text, save_text

PAGE_SIZE = 100


@in_workspace
def browse(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """List the directory `path`, or show the file `path` beside the list of its directory."""
    if "path" not in request.GET:
        path = workspace.script
    context: dict[str, Any] = {"workspace": workspace}
    try:
        is_directory = workspace.folder.stat(path).kind is Kind.DIRECTORY
    except ClusterError as problem:
        is_directory, context["file_problem"] = not path, str(problem)
    context["file"] = "" if is_directory else path
    context |= _listing(request, workspace, path if is_directory else posixpath.dirname(path))
    if is_from_script(request):
        return render(request, "composer/files/listing.html", context)
    if context["file"] and "file_problem" not in context:
        context |= _contents(workspace, path)
    context["cluster"] = registry.find(workspace.cluster_id)
    context["full_path"] = posixpath.join(workspace.folder.root, context["directory"]).rstrip("/")
    return render(request, "composer/files/page.html", context | workspace.frame_context())


def _listing(request: UserRequest, workspace: Workspace, directory: str) -> dict[str, Any]:
    parts = [part for part in directory.split("/") if part]
    context: dict[str, Any] = {
        "directory": "/".join(parts),
        "prefix": "".join(f"{part}/" for part in parts),
        "crumbs": list(zip(parts, accumulate(parts, posixpath.join), strict=True)),
        "q": request.GET.get("q", ""),
    }
    try:
        entries = workspace.folder.list(directory)
    except ClusterError as problem:
        return context | {"listing_problem": str(problem)}
    matching = [entry for entry in entries if context["q"].lower() in entry.name.lower()]
    page = Paginator(matching, PAGE_SIZE).get_page(request.GET.get("page"))
    return context | {"page": page, "is_long": len(entries) > 15}


def _contents(workspace: Workspace, path: str) -> dict[str, Any]:
    if transfers.is_image(path):
        return {"is_image": True}
    try:
        content = read_text(workspace.folder, path, settings.EDITOR_LIMIT_BYTES)
    except ClusterError as problem:
        return {"file_problem": str(problem), "can_download": True}
    # The text is sent as JSON, because HTML would drop an empty first line and change some control
    # characters.
    return {"content": content, "opened": {"text": content.text, "version": content.version}}


@require_http_methods(["PUT"])
@file_action("Write file")
@in_workspace
def save(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """Save the editor's text.

    A request without a `version` means that the user has chosen to replace whatever is there.
    """
    limit = settings.EDITOR_LIMIT_BYTES
    try:
        text = b"".join(transfers.body_of(request, limit)).decode()
    except UnicodeDecodeError:
        raise Refused("The text did not arrive as UTF-8, so it was not saved.") from None
    version = save_text(
        workspace.folder, path, text, version=request.GET.get("version"), limit=limit
    )
    auditing.done()
    return JsonResponse({"version": version})


@require_http_methods(["GET", "PUT"])
@file_action("Write file")
@in_workspace
def raw(request: UserRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    if request.method == "GET":
        return transfers.download(workspace.folder, path)
    if path.endswith("/"):
        auditing.about(action="Make folder")
        workspace.folder.make_directory(path, exist_ok=True)
    else:
        transfers.upload(request, workspace.folder, path)
    auditing.done()
    return HttpResponse(status=204)


@require_POST
@auditing.exempt("It only looks.")
@in_workspace
def taken_names(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """Return which of the names that are about to be uploaded already exist in `path`."""
    try:
        wanted = set(json.loads(request.body))
    except (ValueError, TypeError, RecursionError):
        raise Refused("Send a list of names.") from None
    taken = [entry.name for entry in workspace.folder.list(path) if entry.name in wanted]
    return JsonResponse({"taken": taken})


@in_workspace
def download_zip(request: UserRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    return transfers.download_zip(workspace.folder, path)


@require_http_methods(["GET", "POST"])
@file_action("Make file")
@in_workspace
def create(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    is_folder = request.GET.get("kind") == "folder"
    if request.method == "GET":
        context = {"title": "New folder" if is_folder else "New file", "verb": "Create"}
        return render(request, "composer/files/name.html", context | {"form": PathForm()})
    new_path = _typed_path(request, path)
    auditing.about(detail=new_path, action="Make folder" if is_folder else "")
    if is_folder:
        workspace.folder.make_directory(new_path)
        auditing.done()
        return done()
    workspace.folder.create(new_path)
    auditing.done()
    return _go_to_path(request, workspace, new_path)


@require_http_methods(["GET", "POST"])
@file_action("Rename file")
@in_workspace
def rename(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    directory, name = posixpath.split(path)
    if request.method == "GET":
        form = PathForm(initial={"name": non_utf8.portable(name)})
        context = {"title": f"Rename {name}", "verb": "Rename", "form": form}
        return render(request, "composer/files/name.html", context)
    new_path = _typed_path(request, directory)
    if new_path != path:
        workspace.folder.rename(path, new_path)
        auditing.done(detail=f"{path} to {new_path}")
        workspace.follow_rename(path, new_path)
    else:
        auditing.skip()
    return _go_to_path(request, workspace, new_path) if "is_open" in request.GET else done()


@require_http_methods(["GET", "POST"])
@file_action("Delete file")
@in_workspace
def delete(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    if request.method == "GET":
        info = workspace.folder.describe(path)
        extent = measure(workspace.folder, path) if info.kind is Kind.DIRECTORY else None
        context = {"info": info, "extent": extent, "is_script": path == workspace.script}
        return render(request, "composer/files/delete.html", context)
    workspace.folder.remove(path)
    auditing.done()
    return (
        _go_to_path(request, workspace, posixpath.dirname(path))
        if "is_open" in request.GET
        else done()
    )


def _typed_path(request: UserRequest, directory: str) -> str:
    name = non_utf8.native(cleaned(PathForm(request.POST))["name"])
    return normalize(posixpath.join(directory, name))


def _go_to_path(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    return go_to(request, f"{workspace.address}?{urlencode({'path': non_utf8.portable(path)})}")
