"""Joins a browser's WebSocket to one that is opened to the app."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import EXTERNAL_CLOSE_CODES, CloseCode

from jobs.interactive.proxy.headers import Rewriter
from jobs.interactive.proxy.upstream import Upstream
from jobs.pages.websockets import Receive, Scope, Send
from scheduler.app_host.routes import Route
from scheduler.model.errors import Unreachable

MAX_MESSAGE_BYTES = 64 * 1024**2
HANDSHAKE_SECONDS = 120  # Jupyter answers only once its kernel has.
# The portal has checked the origin. Many apps would refuse it, because they do not know their own.
LEFT_OUT = (b"host", b"origin")


async def forward(
    upstream: Upstream, rewriter: Rewriter, scope: Scope, receive: Receive, send: Send
) -> None:
    """Raises `ClusterError` only as long as the client's handshake has not been answered."""
    await receive()
    connection, route = await upstream.connect()
    headers = rewriter.for_app(scope, route.gateway)
    try:
        app = await connect(
            f"ws://{rewriter.address.host}{rewriter.target(scope).decode('latin-1')}",
            sock=connection,
            additional_headers=[
                (name.decode(), value.decode("latin-1"))
                for name, value in headers
                if name not in LEFT_OUT
            ],
            subprotocols=scope["subprotocols"] or None,
            user_agent_header=None,
            compression=None,
            ping_interval=None,
            open_timeout=HANDSHAKE_SECONDS,
            close_timeout=2,
            max_size=MAX_MESSAGE_BYTES,
            max_queue=2,
        )
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        await send({"type": "websocket.http.response.start", "status": status, "headers": []})
        await send({"type": "websocket.http.response.body", "body": b""})
        return
    except (OSError, ValueError, WebSocketException) as problem:
        connection.close()
        raise Unreachable(f"The app did not accept the WebSocket: {problem}") from None
    try:
        await send({"type": "websocket.accept", "subprotocol": app.subprotocol})
        await until_one_ends(_to_app(receive, app, upstream, route), _to_browser(app, send))
    finally:
        app.transport.abort()


async def until_one_ends(*directions: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(each) for each in directions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        # uvicorn raises RuntimeError if it has closed the socket itself, as after a missed ping.
        with suppress(OSError, RuntimeError):
            done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _to_app(
    receive: Receive, app: ClientConnection, upstream: Upstream, route: Route
) -> None:
    while (event := await receive())["type"] == "websocket.receive":
        message = event["bytes"] if event.get("text") is None else event["text"]
        upstream.use.note_message(message, route)
        with suppress(ConnectionClosed):  # The other direction tells the browser.
            await app.send(message)
    await app.close(_sendable(event.get("code"), otherwise=CloseCode.GOING_AWAY))


async def _to_browser(app: ClientConnection, send: Send) -> None:
    with suppress(ConnectionClosed):
        async for message in app:
            await send(
                {"type": "websocket.send", "text" if isinstance(message, str) else "bytes": message}
            )
    code = _sendable(app.close_code, otherwise=CloseCode.INTERNAL_ERROR)
    await send({"type": "websocket.close", "code": code, "reason": app.close_reason or ""})


def _sendable(code: int | None, otherwise: int) -> int:
    """Return a close code that may be sent. Some only say that none was received."""
    if code == CloseCode.NO_STATUS_RCVD:
        return CloseCode.NORMAL_CLOSURE
    return code if code and (code in EXTERNAL_CLOSE_CODES or 3000 <= code < 5000) else otherwise
