"""The API's routes that list, read, write and upload files, and that run file tasks."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.conf import settings
from django.http import HttpResponseBase
from django.urls import reverse
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from jobs import auditing
from jobs.files import audit_subjects, workspaces
from jobs.files.file_tasks import requesting
from jobs.files.models import Action, Clash, FileTask, TaskState
from jobs.files.transfers import bodies, downloads, tus
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window
from jobs.pages.responses import UserRequest
from scheduler.file_agent import browsing

router = Router(tags=["files"])
routers = [router]

Path = Annotated[str, Field(min_length=1, max_length=4096)]
_BINARY = {"schema": {"type": "string", "format": "binary"}}
RAW_BYTES = {"content": {"application/octet-stream": _BINARY}}
_describe = audit_subjects.describe_file


class DirectoryEntryOut(Schema):
    name: str
    kind: Literal["file", "directory", "link", "other"]
    size: int
    modified_at: datetime
    mode: int = Field(description="The permission bits, such as 420 for 0644")
    owner: str
    group: str
    link_target: str


class NewFileTask(Schema):
    model_config = ConfigDict(extra="forbid")

    action: Literal["copy", "move", "delete", "archive", "extract", "permissions"]
    paths: list[Path] = Field(min_length=1, max_length=requesting.MAX_PATHS)
    to: str = Field("", max_length=4096, description="A directory, or an archive's own path")
    to_cluster: str = Field("", max_length=50, description="For a copy or a move")
    clash: Clash = Clash.FAIL
    now: bool = Field(False, description="Delete for good, instead of keeping it for a while")
    mode: str = Field("", max_length=100, description="As for chmod")
    group: str = Field("", max_length=256)
    recursive: bool = False


class FileReportOut(Schema):
    name: str
    outcome: Literal["done", "skipped", "failed"]
    detail: str


class FileTaskOut(Schema):
    id: int
    cluster: str
    action: Action
    state: TaskState
    problem: str
    files: int = Field(description="How many have been dealt with")
    total_files: int
    bytes: int
    total_bytes: int
    report: list[FileReportOut] = Field(description="At its end, up to 1,000 of each outcome")


def _task_out(task: FileTask) -> dict[str, Any]:
    report = non_utf8.throughout(task.report, non_utf8.portable)
    return {
        **{name: getattr(task, name) for name in ("id", "cluster", "action", "state", "problem")},
        **{name: task.progress.get(name, 0) for name in ("total_files", "bytes", "total_bytes")},
        "files": task.files_handled,
        "report": [dict(zip(("name", "outcome", "detail"), x, strict=True)) for x in report],
    }


@router.get("clusters/{id}/directory", response=Items[DirectoryEntryOut])
def list_directory(request: UserRequest, id: str, window: Query[Window], path: str = "") -> Any:
    workspace = workspaces.of_cluster(request.user, id)
    place = workspace.folder.absolute(non_utf8.native(path) or workspace.first_path)
    choice = browsing.Choice(offset=window.offset, limit=window.limit)
    listing = browsing.browse(workspace.agent, place, choice)
    described = [vars(each) | {"modified_at": each.modified_at} for each in listing.entries]
    return {"items": non_utf8.throughout(described, non_utf8.portable), "count": listing.count}


@router.get(
    "clusters/{id}/file",
    openapi_extra={"responses": {200: {"description": "The file", **RAW_BYTES}}},
)
def download_file(request: UserRequest, id: str, path: Path) -> HttpResponseBase:
    folder = workspaces.of_cluster(request.user, id).folder
    return downloads.download(request, folder, non_utf8.native(path))


@router.put("clusters/{id}/file", response={204: None}, openapi_extra={"requestBody": RAW_BYTES})
@auditing.action(audit_subjects.WRITE, _describe)
def upload_file(request: UserRequest, id: str, path: Path) -> Any:
    folder = workspaces.of_cluster(request.user, id).folder
    folder.write(non_utf8.native(path), bodies.body_of(request, settings.UPLOAD_LIMIT_BYTES))
    auditing.done()
    return Status(204, None)


@router.post("clusters/{id}/uploads", response={201: None})
@auditing.action("Begin upload", _describe)
def begin_upload(request: UserRequest, id: str) -> HttpResponseBase:
    """This is tus 1.0, with `path` in its metadata."""

    def address_of(key: str) -> str:
        return request.build_absolute_uri(reverse("api:upload", args=[key]))

    return tus.create(request, workspaces.of_cluster(request.user, id), None, address_of)


@router.api_operation(["OPTIONS"], "clusters/{id}/uploads", response={204: None})
def describe_uploads(request: UserRequest, id: str) -> HttpResponseBase:
    return begin_upload(request, id)


@router.api_operation(["HEAD"], "uploads/{slug:key}", response={200: None})
def get_upload(request: UserRequest, key: str) -> HttpResponseBase:
    return tus.resume(request, key)


@router.delete("uploads/{slug:key}", response={204: None})
@auditing.exempt("It removes only the upload's own draft.")
def discard_upload(request: UserRequest, key: str) -> HttpResponseBase:
    return tus.resume(request, key)


@router.patch(
    "uploads/{slug:key}",
    url_name="upload",
    response={204: None},
    openapi_extra={"requestBody": {"content": {tus.DATA_TYPE: _BINARY}}},
)
@auditing.exempt("An upload has events for its beginning and for its end.")
def resume_upload(request: UserRequest, key: str) -> HttpResponseBase:
    return tus.resume(request, key)


@router.post("clusters/{id}/file-tasks", response={201: FileTaskOut})
@auditing.action("Change files", _describe)
def start_file_task(request: UserRequest, id: str, new: NewFileTask) -> Any:
    given = non_utf8.throughout(new.model_dump(), non_utf8.native)
    order = requesting.Order(**given | {"action": Action(new.action), "clash": new.clash})
    return Status(
        201, _task_out(requesting.request(workspaces.of_cluster(request.user, id), order))
    )


@router.get("file-tasks/{int:id}", response=FileTaskOut)
def get_file_task(request: UserRequest, id: int) -> Any:
    return _task_out(requesting.get(request.user, id))


@router.delete("file-tasks/{int:id}", response={204: None})
@auditing.exempt("The task's own event gets the outcome.")
def cancel_file_task(request: UserRequest, id: int) -> Any:
    requesting.cancel(requesting.get(request.user, id))
    return Status(204, None)
