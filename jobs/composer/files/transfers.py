"""Streams files between a cluster and a browser or API client, without holding them in memory."""

import mimetypes
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse, UnreadablePostError
from django.utils.http import content_disposition_header

from jobs.pages import non_utf8
from scheduler.model.errors import Refused, TooLarge
from scheduler.notation.quantities import format_size
from scheduler.transports.files import CHUNK_BYTES, Files
from scheduler.workspace import copy_permissions
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import Log, read_part
from scheduler.workspace.zip_archive import Member, members_of, stream_zip

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp")


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def download(folder: Folder, path: str) -> StreamingHttpResponse:
    """Return a response that streams the file.

    It is always an attachment, so that no file can act as a page. An <img> still shows it.
    """
    info, chunks = folder.open(path)
    # Reading the first chunk now makes an unreadable file fail before the headers are sent.
    first = next(chunks, b"")
    image_type = mimetypes.guess_type(path.lower())[0] if is_image(path) else None
    response = _attachment(chain([first], chunks), posixpath.basename(path), image_type)
    response["Content-Length"] = info.size
    return response


def download_zip(folder: Folder, path: str) -> StreamingHttpResponse:
    root = folder.locate(path)
    name = non_utf8.readable(posixpath.basename(root)) or "files"
    limits = copy_permissions.limits(Folder(folder.files, root), list(folder.walk(path)))
    return zip_of(members_of(folder.files, root, limits.entries), name, limits.top)


def zip_of(members: Iterable[Member], name: str, mode: int = 0o700) -> StreamingHttpResponse:
    chunks = filter(None, stream_zip(members, name, mode))
    return _attachment(chunks, f"{name}.zip", "application/zip")


def download_log(files: Files, log: Log) -> StreamingHttpResponse:
    chunks = read_part(files, log)
    response = _attachment(chain([next(chunks, b"")], chunks), posixpath.basename(log.place), None)
    response["Content-Length"] = log.length
    return response


def upload(request: HttpRequest, folder: Folder, path: str) -> None:
    folder.write(path, body_of(request, settings.UPLOAD_LIMIT_BYTES))


def body_of(request: HttpRequest, limit: int) -> Iterator[bytes]:
    """Return the request's body in chunks.

    A body that is too long is refused before anything is read, and one that was cut short is
    refused at its end.
    """
    if request.headers.get("Transfer-Encoding"):
        raise Refused("Send the file with a Content-Length header, not in chunks.")
    stated = str(request.META.get("CONTENT_LENGTH") or 0)
    if not re.fullmatch("[0-9]{1,20}", stated):
        raise Refused("The Content-Length header must be a number of bytes.")
    if (length := int(stated)) > limit:
        size, most = format_size(length), format_size(limit)
        raise TooLarge(f"The file ({size}) is over the limit of {most}.")
    return _chunks(request, length)


def _chunks(request: HttpRequest, missing: int) -> Iterator[bytes]:
    with suppress(UnreadablePostError):
        while chunk := request.read(CHUNK_BYTES):
            missing -= len(chunk)
            yield chunk
    if missing:
        raise Refused("The upload was cut off, so the file was left as it was.")


def _attachment(chunks: Iterator[bytes], name: str, kind: str | None) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type=kind or "application/octet-stream")
    one_line = non_utf8.readable(name).replace("\n", "_")
    response["Content-Disposition"] = content_disposition_header(True, one_line) or ""
    response["Content-Security-Policy"] = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
    return response
