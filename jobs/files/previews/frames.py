"""Serves an HTML report or a PDF for a frame in the file's page.

A report's scripts run in a sandbox, which has no origin and reaches no network. So it cannot ask
for the scripts, styles and pictures that lie beside it, and those are put into it here.
"""

import base64
import html
import mimetypes
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from jobs.files.previews import kinds
from jobs.files.previews.kinds import Preview
from jobs.files.transfers import downloads
from jobs.files.workspaces import Workspace
from scheduler.file_agent import item_streams
from scheduler.file_agent.client import Bounds, FileAgent
from scheduler.model.errors import Refused

MAX_REWRITTEN_BYTES = 8 * 1024**2  # A larger report has its parts in itself.
MAX_PARTS = 300
MAX_PARTS_BYTES = 24 * 1024**2
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; form-action 'none'; "
    "script-src 'unsafe-inline' 'unsafe-eval' data: blob:; style-src 'unsafe-inline' data: blob:; "
    + "".join(f"{x}-src data: blob:; " for x in ("img", "font", "media", "connect", "worker"))
)
# A sandbox has no storage, and many reports stop at the error that they get when they look for it.
_STORAGE = b"""<script>
for (const name of ["localStorage", "sessionStorage"]) {
  const kept = new Map();
  const value = {
    getItem: (key) => kept.get(key) ?? null,
    setItem: (key, text) => void kept.set(key, String(text)),
    removeItem: (key) => void kept.delete(key),
    clear: () => kept.clear(),
  };
  Object.defineProperty(window, name, { value });
}
Object.defineProperty(document, "cookie", { get: () => "", set() {} });
</script>"""
_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)?(<!doctype[^>]*>)?", re.I | re.S)
_PART = re.compile(
    rb"""(<(?:script|img|link)\b[^<>]{0,500}?\s(?:src|href)=["'])"""
    rb"""([^"'<>:?#]{1,500}\.(?:js|css|png|jpe?g|gif|svg|webp))(?:\?[^"'<>]{0,200})?(?=["'])""",
    re.I,
)


def response(request: HttpRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    kind = kinds.of_name(path)
    if kind is Preview.PDF:
        # The browser's own viewer shows it, apart from the page. It refuses to run in a sandbox.
        framed, policy = downloads.download(request, workspace.folder, path), ""
        framed["Content-Type"] = "application/pdf"
        if "Content-Disposition" in framed:
            framed["Content-Disposition"] = framed["Content-Disposition"].replace(
                "attachment", "inline", 1
            )
    elif kind is Preview.REPORT and request.headers.get("Sec-Fetch-Dest") == "iframe":
        # In a tab of its own it could send itself elsewhere, or pose as the portal's sign-in.
        framed, policy = _report(workspace, path), REPORT_POLICY
    else:
        raise Refused("This can be shown only in its page in Files.")
    framed["Content-Security-Policy"] = f"{policy}frame-ancestors 'self'"
    framed["X-Frame-Options"] = "SAMEORIGIN"
    return framed


def _report(workspace: Workspace, path: str) -> StreamingHttpResponse:
    info, chunks = workspace.folder.open(path)
    first = b"".join(chunks) if info.size <= MAX_REWRITTEN_BYTES else next(chunks, b"")
    if info.size <= MAX_REWRITTEN_BYTES:
        first = _with_parts(first, workspace, posixpath.dirname(workspace.folder.follow(path)[0]))
    start = _START.match(first)
    at = start.end() if start else 0

    def content() -> Iterator[bytes]:
        yield from (first[:at], _STORAGE, first[at:])
        yield from chunks

    # The script above comes before the report's own declaration of its encoding.
    declared = re.search(rb"<meta[^>]*charset=[\"']?([\w-]{1,20})", first[:2048], re.I)
    encoding = declared[1].decode() if declared else "utf-8"
    return StreamingHttpResponse(content(), content_type=f"text/html; charset={encoding}")


def _with_parts(page: bytes, workspace: Workspace, directory: str) -> bytes:
    """Put into the page those of its parts that are regular files below its own directory."""

    def name_of(found: re.Match[bytes]) -> str:
        return posixpath.normpath(unquote(html.unescape(found[2].decode(errors="replace"))))

    named = dict.fromkeys(map(name_of, _PART.finditer(page)))
    names = [x for x in named if not x.startswith(("/", "../")) and "\0" not in x][:MAX_PARTS]
    if not names:
        return page
    parts, room = {}, MAX_PARTS_BYTES
    agent = FileAgent(workspace.connection.transport, Bounds([directory]))
    with item_streams.read(agent, {f"{directory}/{name}": name for name in names}) as source:
        for each in source:
            if (room := room - each.item.size) < 0:
                break
            if each.item.kind == "file" and each.item.name in named:
                kind = mimetypes.guess_type(each.item.name.lower())[0]
                with suppress(Refused):
                    content = base64.b64encode(b"".join(each.content))
                    parts[each.item.name] = f"data:{kind};base64,".encode() + content
    room = 2 * MAX_PARTS_BYTES  # One part may be named many times.

    def embedded(found: re.Match[bytes]) -> bytes:
        nonlocal room
        room -= len(part := parts.get(name_of(found), b""))
        return found[1] + part if part and room > 0 else found[0]

    return _PART.sub(embedded, page)
