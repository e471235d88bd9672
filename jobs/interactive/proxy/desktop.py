"""Serves a desktop: noVNC's page from the portal's own files, and VNC over a WebSocket."""

import asyncio
import mimetypes
import socket
from contextlib import suppress
from pathlib import Path

from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation

from jobs.interactive.proxy.headers import Rewriter
from jobs.interactive.proxy.upstream import Upstream
from jobs.interactive.proxy.websocket import until_one_ends
from jobs.pages.websockets import Receive, Scope, Send, in_thread
from scheduler.app_host.routes import Route
from scheduler.model.errors import NotFound

PAGE = "interactive/desktop.html"
READ_BYTES = 256 * 1024
POLICY = b"default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'"


async def serve(
    upstream: Upstream, rewriter: Rewriter, scope: Scope, receive: Receive, send: Send
) -> None:
    if scope["type"] == "websocket":
        await receive()
        connection, route = await upstream.connect()
        with connection:
            await send({"type": "websocket.accept"})
            await until_one_ends(
                _to_desktop(receive, connection, upstream, route), _to_browser(connection, send)
            )
        return
    name = scope["path"].removeprefix(rewriter.address.base_path).removeprefix("static/") or PAGE
    body = await in_thread(_static_file, name)
    headers = [
        (b"content-type", (mimetypes.guess_type(name)[0] or "text/plain").encode()),
        (b"content-length", b"%d" % len(body)),
        (b"content-security-policy", POLICY),
    ]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _static_file(name: str) -> bytes:
    with suppress(SuspiciousFileOperation, OSError, ValueError):
        if path := finders.find(name):
            return Path(path).read_bytes()
    raise NotFound("A desktop has no such page.")


async def _to_desktop(
    receive: Receive, connection: socket.socket, upstream: Upstream, route: Route
) -> None:
    while (event := await receive())["type"] == "websocket.receive":
        upstream.use.note_vnc_message(data := event.get("bytes") or b"", route)
        await asyncio.get_running_loop().sock_sendall(connection, data)


async def _to_browser(connection: socket.socket, send: Send) -> None:
    while data := await asyncio.get_running_loop().sock_recv(connection, READ_BYTES):
        await send({"type": "websocket.send", "bytes": data})
    await send({"type": "websocket.close"})
