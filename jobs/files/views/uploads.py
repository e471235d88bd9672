"""The routes by which a page uploads files."""

import json
import posixpath

from django.http import HttpResponse, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.files import audit_subjects
from jobs.files.models import Clash
from jobs.files.transfers import tus, uploads
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, done
from scheduler.file_agent import browsing
from scheduler.file_agent.remote.progress import DONE
from scheduler.model.errors import Refused


@require_POST
@auditing.exempt("It only looks.")
def taken_names(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """Map those of the names that are about to be uploaded which exist in `path` to free ones."""
    try:
        wanted = [non_utf8.native(each).replace("\0", "") for each in json.loads(request.body)]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Refused("Send a list of names.") from None
    if any("/" in name for name in wanted):
        raise Refused("A name cannot have a slash.")
    taken = browsing.taken_names(workspace.agent, workspace.folder.absolute(path), wanted)
    return JsonResponse({"taken": non_utf8.throughout(taken, non_utf8.portable)})


@require_POST
@auditing.action(audit_subjects.WRITE)
def batch(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    clash = next((each for each in Clash if each == request.GET.get("clash")), Clash.FAIL)
    report = uploads.write_batch(request, workspace, path, clash)["report"]
    written = [posixpath.join(path, name) for name, outcome, _ in report if outcome == DONE]
    auditing.done(detail=audit_subjects.listed(written))
    return JsonResponse({"report": non_utf8.throughout(report, non_utf8.readable)})


@require_POST
@auditing.action("Begin upload")
def begin(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    return tus.create(request, workspace, path, lambda key: reverse("files:upload", args=[key]))


@require_http_methods(["HEAD", "PATCH", "DELETE"])
@auditing.exempt("An upload has events for its beginning and for its end.")
def resume(request: UserRequest, key: str) -> HttpResponse:
    return tus.resume(request, key)


@require_POST
@auditing.exempt("It removes only the upload's own draft.")
def discard(request: UserRequest, key: str) -> HttpResponse:
    uploads.discard(uploads.get(request.user, key))
    return done()
