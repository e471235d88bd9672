"""The responses that stream a file, a part of it, or a zip of many."""

import mimetypes
import posixpath
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import NoReturn

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header, http_date

from jobs.pages import non_utf8
from scheduler.file_agent import item_streams
from scheduler.file_agent.client import FileAgent
from scheduler.file_agent.remote.progress import FAILED
from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo, Files, Kind
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import Log, read_part
from scheduler.workspace.zip_archive import Member, stream_zip

_RANGE = re.compile("bytes=([0-9]{0,18})-([0-9]{0,18})")


def download(request: HttpRequest, folder: Folder, path: str) -> HttpResponseBase:
    """Return a response that streams the file, or the one range of it that is asked for.

    It is always an attachment, so that no file can act as a page. An <img> still shows it.
    """
    place, info = folder.follow(path)
    if info.kind is not Kind.FILE:
        raise Refused(f"{path or place} is not a regular file.")
    validators = {
        "ETag": f'"{info.size:x}-{round(info.modified * 1e6):x}"',
        "Last-Modified": http_date(min(max(info.modified, 0), time.time())),
    }
    part = _range_of(request, info.size, validators)
    if part is not None and not part:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{info.size}"})
    wanted = part or range(info.size)
    kind = mimetypes.guess_type(path.lower())
    is_shown = not kind[1] and (kind[0] or "").startswith(("image/", "video/", "audio/"))
    response = _attachment(
        _begun(folder.files.read(place, wanted.start, len(wanted))),
        posixpath.basename(path),
        kind[0] if is_shown else None,
    )
    for name, value in {
        "Content-Length": len(wanted),
        "Accept-Ranges": "bytes",
        **validators,
    }.items():
        response[name] = str(value)
    if part:
        response.status_code = 206
        response["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{info.size}"
    return response


def _range_of(request: HttpRequest, size: int, validators: Mapping[str, str]) -> range | None:
    """Return the bytes that are asked for, or None if the whole file is to be sent."""
    found = _RANGE.fullmatch(request.headers.get("Range", ""))
    has_changed = request.headers.get("If-Range", validators["ETag"]) not in validators.values()
    if has_changed or not (found and any(found.groups())):
        return None
    if not found[1]:
        return range(max(size - int(found[2]), 0), size)
    return range(int(found[1]), min(int(found[2] or size) + 1, size))


def download_zip(agent: FileAgent, names: Mapping[str, str], name: str) -> StreamingHttpResponse:
    """Stream what is at the keys of `names`, under their values, in a folder called `name`."""

    def members() -> Iterator[Member]:
        with item_streams.read(agent, names) as source:
            for each in source:
                item = each.item
                # Where it is unpacked, the group is another one.
                mode = item.mode & (0o707 | (item.mode & 0o7) << 3)
                label = item.name.lstrip("/")
                info = FileInfo(
                    label, Kind(item.kind), item.size, item.modified or 0, mode, item.link_target
                )
                if label:
                    yield Member(info, partial(_naming_failure, label, each.content))
            for label, outcome, reason in source.result["report"]:
                if outcome == FAILED and not label:
                    raise Refused(reason)
                if outcome == FAILED:
                    yield Member(
                        FileInfo(label, Kind.FILE, 0, 0, 0), partial(_refuse, label, reason)
                    )

    found = members()
    first = list(islice(found, 1))  # A failure now can still be answered as one.
    return zip_of(chain(first, found), non_utf8.readable(name))


def _naming_failure(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except Refused as problem:
        _refuse(name, str(problem))


def _refuse(name: str, reason: str) -> NoReturn:
    raise Refused(f"{name}: {reason}")


def zip_of(members: Iterable[Member], name: str) -> StreamingHttpResponse:
    return _attachment(filter(None, stream_zip(members, name)), f"{name}.zip", "application/zip")


def download_log(files: Files, log: Log) -> StreamingHttpResponse:
    response = _attachment(_begun(read_part(files, log)), posixpath.basename(log.place), None)
    response["Content-Length"] = log.length
    return response


def _begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Read the first chunk now, so that an unreadable file fails before the headers are sent."""
    return chain([next(chunks, b"")], chunks)


def _attachment(chunks: Iterator[bytes], name: str, kind: str | None) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type=kind or "application/octet-stream")
    one_line = non_utf8.readable(name).replace("\n", "_")
    response["Content-Disposition"] = content_disposition_header(True, one_line) or ""
    response["Content-Security-Policy"] = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
    return response
