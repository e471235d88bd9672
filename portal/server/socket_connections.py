"""Accepts a WebSocket, and runs its handler for as long as its user stays signed in."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.contrib.auth.models import User

from jobs.pages.websockets import (
    Disconnected,
    Receive,
    Scope,
    Send,
    WebSocket,
    in_thread,
    in_thread_of,
)
from portal.accounts import tokens
from portal.server import handshakes
from portal.server.handshakes import Handshake

logger = logging.getLogger(__name__)

SIGNED_OUT = 4401  # This and the next are close codes.
INTERNAL_ERROR = 1011
IDENTIFY_EVERY_SECONDS = 15.0
# A socket is closed this long after the start of the last check that confirmed its user.
CONFIRMED_FOR_SECONDS = 50.0
THREADS = 8

# The checks have threads of their own, so that handlers which wait for a cluster cannot delay them.
_threads = ThreadPoolExecutor(THREADS, "identify")


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()  # The first event only says that a client wants to connect.
    identified_at = asyncio.get_running_loop().time()
    handshake = await _shake_hands(scope)
    await send({"type": "websocket.accept"})
    socket = WebSocket(handshake.request, handshake.user, receive, send)
    handler = asyncio.create_task(_handle(handshake, socket))
    sign_out = asyncio.create_task(_wait_for_sign_out(scope, handshake.user, identified_at))
    try:
        await asyncio.wait([handler, sign_out], return_when=asyncio.FIRST_COMPLETED)
        if not handler.done():
            handler.cancel()
            await socket.close(SIGNED_OUT, sign_out.result())
            await asyncio.wait([handler])
    finally:
        handler.cancel()
        sign_out.cancel()


async def _shake_hands(scope: Scope) -> Handshake:
    try:
        handshake = await in_thread_of(_threads, handshakes.identify_client, scope)
        if handshake.endpoint.admit:
            await in_thread(handshakes.admit, handshake)
    except Exception as problem:
        if refusal := handshakes.refusal_for(problem):
            raise refusal from None
        raise
    return handshake


async def _handle(handshake: Handshake, socket: WebSocket) -> None:
    try:
        with suppress(Disconnected):
            await handshake.endpoint(socket, **handshake.arguments)
    except Exception as problem:
        # A handler's task group reports a client that has gone inside a group.
        if not isinstance(problem, ExceptionGroup) or problem.split(Disconnected)[1]:
            logger.exception("The WebSocket at %r has failed.", handshake.request.path)
            await socket.close(INTERNAL_ERROR, "Jobdeck met an error of its own.")
    await socket.close()


async def _wait_for_sign_out(scope: Scope, user: User, identified_at: float) -> str:
    """Return the reason for closing the socket, once its user is no longer confirmed."""
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout_at(identified_at + CONFIRMED_FOR_SECONDS) as deadline:
            while True:
                await asyncio.sleep(identified_at + IDENTIFY_EVERY_SECONDS - loop.time())
                identified_at = loop.time()
                is_confirmed = await in_thread_of(_threads, _is_still_signed_in, scope, user)
                if is_confirmed:
                    deadline.reschedule(identified_at + CONFIRMED_FOR_SECONDS)
                elif is_confirmed is not None:
                    return "Your sign-in has ended."
    except TimeoutError:
        return "Your sign-in cannot be confirmed just now."


def _is_still_signed_in(scope: Scope, user: User) -> bool | None:
    """Return whether the handshake's credentials still prove the user, or None if it is unknown."""
    try:
        return handshakes.user_of(handshakes.request_of(scope)) == user
    except tokens.Paused:
        return False
    except Exception as problem:
        if handshakes.refusal_for(problem) is None:
            logger.exception("The user of a WebSocket cannot be checked.")
        return None
