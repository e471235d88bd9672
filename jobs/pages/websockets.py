"""A WebSocket as its handler sees it. `portal/server/routes.py` lists the handlers.

All handlers of a process share one event loop, so whatever blocks must go through `in_thread`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar, TypeVarTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.db import close_old_connections
from django.http import HttpRequest, QueryDict
from django.urls import reverse, set_script_prefix

from jobs import auditing
from jobs.background.limits import FairQueue

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# These are the types of ASGI.
Scope = Mapping[str, Any]
Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

MAX_REASON_BYTES = 123
CLOSE_WITHIN_SECONDS = 5

# The router sets this for each connection. It tells clients apart before they are identified.
current_client: ContextVar[Hashable] = ContextVar("current_client", default=None)

_queue = FairQueue(per_user=16, for_all_users=16)


class Disconnected(Exception):
    """The client has gone, or the socket has been closed."""


class WebSocket:
    """An accepted connection of a signed-in user."""

    def __init__(self, request: HttpRequest, user: User, receive: Receive, send: Send) -> None:
        self.user = user
        self.query: QueryDict = request.GET
        self._request, self._receive, self._send = request, receive, send
        self._is_open = True

    async def receive(self) -> bytes | str:
        """Wait for the client's next message. Only this notices at once that a client has gone."""
        if self._is_open:
            message = await self._receive()
            if self._is_open and message["type"] == "websocket.receive":
                text: str | None = message.get("text")
                return bytes(message["bytes"]) if text is None else text
        self._is_open = False
        raise Disconnected

    async def send(self, data: bytes | str) -> None:
        """Send a message, after waiting for a slow client to take the earlier ones."""
        if not self._is_open:
            raise Disconnected
        await self._send_event("send", **{"text" if isinstance(data, str) else "bytes": data})

    async def close(self, code: int = 1000, reason: str = "") -> None:
        """Close the socket, unless it is closed already. A long reason is cut."""
        if not self._is_open:
            return
        self._is_open = False
        reason = reason.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore")
        with suppress(Disconnected, TimeoutError):
            async with asyncio.timeout(CLOSE_WITHIN_SECONDS):  # The client may not be reading.
                await self._send_event("close", code=code, reason=reason)

    def audit(self, event: auditing.Event) -> None:
        """Record an event with this connection's user and address. Call it through `in_thread`."""
        auditing.event_happened.send(None, request=self._request, event=event)

    async def _send_event(self, kind: str, **fields: object) -> None:
        try:
            await self._send({"type": f"websocket.{kind}", **fields})
        # uvicorn raises RuntimeError if it has closed the socket itself, as after a missed ping.
        except (OSError, RuntimeError):
            self._is_open = False
            raise Disconnected from None


def socket_path(name: str, **arguments: object) -> str:
    """Return the path of the WebSocket route with this name, including a site's prefix."""
    return reverse(name, settings.WEBSOCKET_URLCONF, kwargs=arguments)


async def in_thread(function: Callable[[*Arguments], T], *args: *Arguments) -> T:
    """Run blocking code, such as a query. It runs to its end even if the caller is cancelled."""
    return await in_thread_of(_queue, function, *args)


async def in_thread_of(
    queue: FairQueue, function: Callable[[*Arguments], T], *args: *Arguments
) -> T:
    """Do as `in_thread` does, for work that must not wait behind other handlers' work."""

    def run() -> T:
        set_script_prefix(settings.FORCE_SCRIPT_NAME or "/")
        try:
            return function(*args)
        finally:
            close_old_connections()

    return await asyncio.wrap_future(queue.submit(current_client.get(), run))
