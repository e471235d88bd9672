"""Answers the probe by which `jobdeck check` tries a WebSocket through the reverse proxy.

It needs no sign-in, since it tells nothing and touches no data.
"""

import asyncio
import logging
from contextlib import suppress
from functools import cache

from django.conf import settings

from jobs.pages.websockets import Receive, Scope, Send
from portal.server import handshakes
from portal.server.request_checks import Refusal

logger = logging.getLogger(__name__)

PATH = "/socket-check"
APPS_PATH = ".jobdeck/socket-check"  # On an apps' host, this follows a session's base path.
REPLY = "Jobdeck"
WAIT_SECONDS = 5
NOT_UPGRADED = "The reverse proxy does not pass on the headers Upgrade and Connection."


def is_probe(scope: Scope) -> bool:
    return bool(settings.SITE and scope["path"].removeprefix(settings.SITE.prefix) == PATH)


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    handshakes.request_of(scope)
    await answer(scope, receive, send)


async def answer(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] != "websocket":
        raise Refusal(426, NOT_UPGRADED)
    await receive()
    await send({"type": "websocket.accept"})
    with suppress(TimeoutError):
        if (await asyncio.wait_for(receive(), WAIT_SECONDS))["type"] == "websocket.receive":
            await send({"type": "websocket.send", "text": REPLY})
    await send({"type": "websocket.close"})


def refuse_lost_upgrade(scope: Scope) -> None:
    """Raise `Refusal` for a WebSocket's handshake that a proxy has made into a plain request."""
    if any(name == b"sec-websocket-key" for name, _ in scope["headers"]):
        _warn_once()
        raise Refusal(426, NOT_UPGRADED)


@cache
def _warn_once() -> None:
    logger.warning("WebSockets do not work. %s", NOT_UPGRADED)
