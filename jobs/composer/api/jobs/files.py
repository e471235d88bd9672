"""The API's routes that download, upload and delete the files in a job's directory."""

from typing import Any

from django.conf import settings
from django.http import HttpResponseBase
from django.urls import register_converter
from django.urls.converters import PathConverter
from ninja import Router, Status

from jobs import auditing
from jobs.composer import selectors
from jobs.composer.audit_subjects import file_action
from jobs.composer.files import directories
from jobs.files.api import RAW_BYTES
from jobs.files.transfers import bodies, downloads
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest

router = Router(tags=["jobs"])


class FilePath(PathConverter):
    regex = r"[\s\S]+"  # Django's own pattern stops at a newline, which a file's name may contain.


register_converter(FilePath, "file_path")


@router.get(
    "jobs/{int:id}/files/{file_path:path}",
    openapi_extra={"responses": {200: {"description": "The file", **RAW_BYTES}}},
)
def download_file(request: UserRequest, id: int, path: str) -> HttpResponseBase:
    folder = directories.folder_of(selectors.get_job(request.user, id))
    return downloads.download(request, folder, non_utf8.native(path))


@router.put(
    "jobs/{int:id}/files/{file_path:path}",
    response={204: None},
    openapi_extra={"requestBody": RAW_BYTES},
)
@file_action("Write file")
def upload_file(request: UserRequest, id: int, path: str) -> Any:
    folder = directories.folder_of(selectors.get_job(request.user, id))
    folder.write(non_utf8.native(path), bodies.body_of(request, settings.UPLOAD_LIMIT_BYTES))
    auditing.done()
    return Status(204, None)


@router.delete("jobs/{int:id}/files/{file_path:path}", response={204: None})
@file_action("Delete file")
def delete_file(request: UserRequest, id: int, path: str) -> Any:
    directories.folder_of(selectors.get_job(request.user, id)).remove(non_utf8.native(path))
    auditing.done()
    return Status(204, None)
