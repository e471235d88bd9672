"""The tus 1.0 protocol, with its extensions creation, termination and expiration.

The API and the pages have routes of their own for it, since they know the user in different ways.
"""

import base64
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.http import http_date

from jobs import auditing
from jobs.files import audit_subjects
from jobs.files.models import Clash, Upload
from jobs.files.transfers import bodies, uploads
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, status_for
from scheduler.model.errors import ClusterError, Refused, TooLarge

VERSION = "1.0.0"
DATA_TYPE = "application/offset+octet-stream"
View = Callable[..., HttpResponse]


def _in_protocol(view: View) -> View:
    @wraps(view)
    def respond(request: HttpRequest, *arguments: Any) -> HttpResponse:
        if request.method == "OPTIONS":
            extensions = {"Tus-Extension": "creation,termination,expiration"}
            response = HttpResponse(status=204, headers=extensions)
        elif request.headers.get("Tus-Resumable") != VERSION:
            response = _text(f"Send the header Tus-Resumable: {VERSION}.", 412)
        else:
            try:
                response = view(request, *arguments)
            except ClusterError as problem:
                response = _text(non_utf8.readable(str(problem)), status_for(problem))
        response["Tus-Resumable"] = response["Tus-Version"] = VERSION
        return response

    return respond


@_in_protocol
def create(
    request: HttpRequest,
    workspace: Workspace,
    directory: str | None,
    address_of: Callable[[str], str],
) -> HttpResponse:
    """The metadata's `path` is below `directory`, or without one is a whole path."""
    metadata = _metadata(request)
    length = bodies.byte_count(request.headers.get("Upload-Length", ""), "Upload-Length")
    if not (name := metadata.get("path")):
        raise Refused("Name the file as “path” in the header Upload-Metadata.")
    auditing.about(detail=name)
    if metadata.setdefault("clash", Clash.REPLACE) not in Clash.values:
        raise Refused(f"“clash” must be one of {', '.join(Clash.values)}.")
    if directory is None:
        directory, _, name = workspace.folder.absolute(name).rpartition("/")
        workspace.folder.make_directory(directory := directory or "/", exist_ok=True)
    upload = uploads.begin(workspace, directory, name, length, Clash(metadata["clash"]))
    auditing.done(detail=upload.path)
    if not length:
        uploads.append(upload)
    response = _progress(upload, 201)
    response["Location"] = address_of(upload.key)
    return response


@_in_protocol
def resume(request: UserRequest, key: str) -> HttpResponse:
    upload = uploads.get(request.user, key)
    auditing.about(audit_subjects.of_cluster(upload.cluster), detail=upload.path)
    if request.method == "DELETE":
        uploads.discard(upload)
        return HttpResponse(status=204)
    if (clash := request.headers.get("Upload-Clash", "")) in Clash.values:
        upload.clash = clash
    if request.method == "HEAD":
        uploads.append(upload)
        return _progress(upload, 200)
    if request.content_type != DATA_TYPE:
        return _text(f"Send the data as {DATA_TYPE}.", 415)
    offset = bodies.byte_count(request.headers.get("Upload-Offset", ""), "Upload-Offset")
    if offset + (length := bodies.length_of(request)) > upload.length:
        raise TooLarge(f"The upload has only {upload.length:,} bytes.")
    if upload.is_whole and offset != upload.length:
        return _text(f"The upload is at byte {upload.length}.", 409)
    uploads.append(upload, offset, bodies.read_exactly(request, length))
    return _progress(upload, 204)


def _metadata(request: HttpRequest) -> dict[str, str]:
    pairs = (
        each.strip().partition(" ")
        for each in request.headers.get("Upload-Metadata", "").split(",")
    )
    try:
        decoded = {key: base64.b64decode(value, validate=True) for key, _, value in pairs}
    except ValueError:
        raise Refused("The values in the header Upload-Metadata must be in Base64.") from None
    return {key: non_utf8.native(x.decode(errors="surrogateescape")) for key, x in decoded.items()}


def _progress(upload: Upload, status: int) -> HttpResponse:
    headers = {"Upload-Offset": upload.offset, "Upload-Length": upload.length}
    response = HttpResponse(status=status, headers=headers)
    response["Upload-Expires"] = http_date(upload.expires_at.timestamp())
    return response


def _text(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
