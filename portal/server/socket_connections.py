"""Accepts a WebSocket, and runs its handler for as long as its user stays signed in."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from django.contrib.auth.models import User

from jobs.background.limits import FairQueue
from jobs.centre import terms
from jobs.pages import changes
from jobs.pages.websockets import (
    Arguments,
    Disconnected,
    Receive,
    Scope,
    Send,
    T,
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

# The checks have a queue of their own, so that handlers which wait for a cluster cannot delay them.
_checks = FairQueue(per_user=8, for_all_users=8)


async def identifying(check: Callable[[*Arguments], T], *args: *Arguments) -> T:
    """Run a blocking check of who is asking."""
    return await in_thread_of(_checks, check, *args)


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()  # The first event only says that a client wants to connect.
    identified_at = asyncio.get_running_loop().time()
    handshake = await _shake_hands(scope)
    with changes.listening(changes.user_audience(handshake.user.pk)) as listener:
        await send({"type": "websocket.accept"})
        socket = WebSocket(handshake.request, handshake.user, receive, send)
        sign_out = _wait_for_sign_out(scope, handshake.user, identified_at, listener)
        await _handle_until(asyncio.create_task(sign_out), handshake, socket)


async def _handle_until(
    sign_out: asyncio.Task[str], handshake: Handshake, socket: WebSocket
) -> None:
    handler = asyncio.create_task(_handle(handshake, socket))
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
        handshake = await identifying(handshakes.identify_client, scope)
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


async def _wait_for_sign_out(
    scope: Scope, user: User, identified_at: float, listener: changes.Listener
) -> str:
    """Return the reason for closing the socket, once its user is no longer confirmed."""
    loop = asyncio.get_running_loop()
    with suppress(TimeoutError):
        async with asyncio.timeout_at(identified_at + CONFIRMED_FOR_SECONDS) as deadline:
            while True:
                await _wait_for_next_check(listener, identified_at + IDENTIFY_EVERY_SECONDS)
                identified_at = loop.time()
                is_confirmed = await identifying(_is_still_signed_in, scope, user)
                if is_confirmed:
                    deadline.reschedule(identified_at + CONFIRMED_FOR_SECONDS)
                elif is_confirmed is not None:
                    return "Your sign-in has ended."
    return "Your sign-in cannot be confirmed just now."


async def _wait_for_next_check(listener: changes.Listener, due_at: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout_at(due_at):
            while not any(each.topic == changes.SIGN_IN for each in await listener.take()):
                pass


def _is_still_signed_in(scope: Scope, user: User) -> bool | None:
    """Return whether the handshake's credentials still prove the user, or None if it is unknown."""
    try:
        return handshakes.user_of(handshakes.request_of(scope)) == user
    except (tokens.Paused, terms.NotAccepted):
        return False
    except Exception as problem:
        if handshakes.refusal_for(problem) is None:
            logger.exception("The user of a WebSocket cannot be checked.")
        return None
