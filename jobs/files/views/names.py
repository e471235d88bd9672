"""The dialogs that make and rename a file or a folder."""

import posixpath

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.files.file_tasks import outcomes
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, cleaned, done, go_to


class NameForm(forms.Form):
    name = forms.CharField(max_length=4096)


@require_http_methods(["GET", "POST"])
@auditing.action("Make file")
def create(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    is_folder = request.GET.get("kind") == "folder"
    if request.method == "GET":
        context = {"title": "New folder" if is_folder else "New file", "verb": "Create"}
        return render(request, "files/dialogs/name.html", context | {"form": NameForm()})
    new_path = _typed_path(request, workspace, path)
    auditing.about(detail=new_path, action="Make folder" if is_folder else "")
    if is_folder:
        workspace.folder.make_directory(new_path)
        auditing.done()
        return done()
    workspace.folder.create(new_path)
    auditing.done()
    return go_to(request, workspace.link(new_path))


@require_http_methods(["GET", "POST"])
@auditing.action("Rename file")
def rename(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    directory, name = posixpath.split(path)
    if request.method == "GET":
        form = NameForm(initial={"name": non_utf8.portable(name)})
        context = {"title": f"Rename {name}", "verb": "Rename", "form": form}
        return render(request, "files/dialogs/name.html", context)
    new_path = _typed_path(request, workspace, directory)
    if new_path != path:
        moved = workspace.folder.rename(path, new_path)
        outcomes.follow_moves(request.user.pk, workspace.cluster.id, dict([moved]))
        auditing.done(detail=f"{path} to {new_path}")
        workspace.follow_rename(path, new_path)
    else:
        auditing.skip()
    return go_to(request, workspace.link(new_path)) if "is_open" in request.GET else done()


def _typed_path(request: UserRequest, workspace: Workspace, directory: str) -> str:
    name = non_utf8.native(cleaned(NameForm(request.POST))["name"])
    return workspace.folder.standard(posixpath.join(directory, name))
