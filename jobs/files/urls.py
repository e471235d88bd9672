"""The addresses of Files, and those that every workspace has below its own."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponseBase
from django.urls import URLPattern, include, path

from jobs import auditing
from jobs.files import audit_subjects, workspaces
from jobs.files.views import activity, browser, names, places, selection, uploads, viewer
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest

View = Callable[[UserRequest, Workspace, str], HttpResponseBase]
Find = Callable[..., Workspace]

IN_EVERY_WORKSPACE: dict[str, View] = {
    "raw/": viewer.raw,
    "framed/": viewer.framed,
    "follow/": viewer.follow,
    "save/": viewer.save,
    "new/": names.create,
    "rename/": names.rename,
    "zip/": selection.download,
    "copy/": selection.copy,
    "move/": selection.move,
    "delete/": selection.delete,
    "archive/": selection.archive,
    "extract/": selection.extract,
    "permissions/": selection.permissions,
    "taken/": uploads.taken_names,
    "batch/": uploads.batch,
    "uploads/": uploads.begin,
    "largest/": places.largest,
    "pick/": places.pick,
}
IN_A_CLUSTER: dict[str, View] = {
    "places/": places.named,
    "space/": places.space,
    "favourite/": places.favourite,
    "complete/": places.complete,
}


def workspace_routes(
    name: str, find: Find, describe: auditing.Describe, more: dict[str, View] | None = None
) -> list[URLPattern]:
    """Return the routes of the workspace that `find` gives for the user and the route's arguments.

    `describe` names that workspace to the audit log.
    """

    def bound(view: View) -> Callable[..., HttpResponseBase]:
        @wraps(view)
        def respond(request: UserRequest, **arguments: Any) -> HttpResponseBase:
            workspace = find(request.user, **arguments)
            return view(request, workspace, non_utf8.native(request.GET.get("path", "")))

        if (declared := auditing.declaration_of(view)) and declared.action:
            return auditing.action(declared.action, describe, declared.only_if)(respond)
        return respond

    views = IN_EVERY_WORKSPACE | (more or {})
    return [path("", bound(browser.browse), name=name), *(path(x, bound(views[x])) for x in views)]


cluster_routes = [
    *workspace_routes("browse", workspaces.of_cluster, audit_subjects.describe_file, IN_A_CLUSTER),
    path("deleted/", activity.deleted, name="deleted"),
    path("deleted/<int:item_id>/restore/", activity.restore, name="restore"),
    path("deleted/<int:item_id>/delete/", activity.purge, name="purge"),
]

app_name = "files"
urlpatterns = [
    path("files/", browser.first_cluster, name="page"),
    path("files/<cluster_id>/", include(cluster_routes)),
    path("file-tasks/", activity.activity, name="activity"),
    path("file-tasks/<int:task_id>/", activity.report, name="report"),
    path("file-tasks/<int:task_id>/cancel/", activity.cancel, name="cancel"),
    path("file-tasks/<int:task_id>/dismiss/", activity.dismiss, name="dismiss"),
    path("file-tasks/<int:task_id>/undo/", activity.undo, name="undo"),
    path("uploads/<slug:key>/", uploads.resume, name="upload"),
    path("uploads/<slug:key>/delete/", uploads.discard, name="discard-upload"),
]
