"""Files on their way between a folder and a browser or API client. Nothing is held in memory."""

import mimetypes
import posixpath
from collections.abc import Iterator
from itertools import chain

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from jobs.pages import names
from scheduler.errors import Refused, TooLarge
from scheduler.quantities import format_size
from scheduler.transports.files import CHUNK_BYTES
from scheduler.workspace.archive import stream_zip
from scheduler.workspace.folder import Folder

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp")


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def download(folder: Folder, path: str) -> StreamingHttpResponse:
    """Always an attachment, which an <img> still shows, so that no file acts as a page."""
    info, chunks = folder.open(path)
    first = next(chunks, b"")  # a file that cannot be read fails here, before the headers
    image_type = mimetypes.guess_type(path.lower())[0] if is_image(path) else None
    response = _attachment(chain([first], chunks), posixpath.basename(path), image_type)
    response["Content-Length"] = info.size
    return response


def download_zip(folder: Folder, path: str) -> StreamingHttpResponse:
    root = folder.locate(path)
    name = names.readable(posixpath.basename(root)) or "files"
    chunks = stream_zip(folder.files, root, list(folder.walk(path)), name)
    return _attachment(filter(None, chunks), f"{name}.zip", "application/zip")


def upload(request: HttpRequest, folder: Folder, path: str) -> None:
    folder.write(path, body_of(request, settings.UPLOAD_LIMIT_BYTES))


def body_of(request: HttpRequest, limit: int) -> Iterator[bytes]:
    """Refuses before reading anything if it is too long, and at the end if it was cut short."""
    if request.headers.get("Transfer-Encoding"):
        raise Refused("Send the file with a Content-Length header, not in chunks.")
    length = int(request.headers.get("Content-Length") or 0)
    if length > limit:
        raise TooLarge(f"The file is {format_size(length)}, and the limit is {format_size(limit)}.")
    return _chunks(request, length)


def _chunks(request: HttpRequest, missing: int) -> Iterator[bytes]:
    while chunk := request.read(CHUNK_BYTES):
        missing -= len(chunk)
        yield chunk
    if missing:
        raise Refused("The upload was cut off, so the file was left as it was.")


def _attachment(chunks: Iterator[bytes], name: str, kind: str | None) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type=kind or "application/octet-stream")
    response["Content-Disposition"] = content_disposition_header(True, names.readable(name)) or ""
    response["Content-Security-Policy"] = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
    return response
