"""Serves a request or WebSocket at a session's address, for as long as its owner is signed in."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from jobs.interactive import addresses
from jobs.interactive.addresses import AppAddress
from jobs.interactive.models import AppSession
from jobs.interactive.proxy import desktop, http, tickets, upstream, websocket
from jobs.interactive.proxy.headers import Rewriter
from jobs.pages import non_utf8
from jobs.pages.responses import status_for
from jobs.pages.websockets import Receive, Scope, Send
from portal.server import socket_connections, socket_probe
from portal.server.apps import access, entering
from portal.server.request_checks import Refusal
from scheduler.model.errors import ClusterError


def address_of(scope: Scope) -> AppAddress | None:
    """Return the address of the session that is asked for, or None if it is the portal."""
    return addresses.of_request(access.header(scope, b"host"), scope["path"])


async def serve(scope: Scope, address: AppAddress, receive: Receive, send: Send) -> None:
    access.refuse_other_origins(scope, address)
    if scope["type"] == "http":
        socket_probe.refuse_lost_upgrade(scope)
    if scope["path"] == address.base_path + socket_probe.APPS_PATH:
        return await socket_probe.answer(scope, receive, send)
    if not (address.key and scope["raw_path"].startswith(address.base_path.encode())):
        return await _lead_to_base_path(scope, address, send)
    if scope["type"] == "http" and scope["path"] == address.base_path + tickets.ENTER_PATH:
        return await entering.enter(scope, address, send)
    try:
        session = await access.admitted_session(scope, address)
    except Refusal as refusal:
        if access.is_navigation(scope) and refusal.status in (401, 404, 409, 410):
            return await entering.send_to_portal(scope, address, send)
        raise
    return await _forward_while_admitted(session, scope, address, receive, send)


async def _lead_to_base_path(scope: Scope, address: AppAddress, send: Send) -> None:
    """On one host for all apps, lead a path that lacks its session to that of the asking page."""
    target = entering.target_of(scope)
    if scope["type"] == "http":
        if address.key:
            return await entering.redirect(send, address.url)
        with suppress(ValueError):
            referer = urlsplit(access.header(scope, b"referer"))
            if (page := addresses.of_request(referer.netloc, referer.path)) and page.key:
                return await entering.redirect(send, page.url + target.removeprefix("/"))
    raise Refusal(404, "This host serves the apps of Jobdeck. Open yours from there.")


async def _forward_while_admitted(
    session: AppSession, scope: Scope, address: AppAddress, receive: Receive, send: Send
) -> None:
    is_socket = scope["type"] == "websocket"
    forward = (
        desktop.serve if session.is_desktop else websocket.forward if is_socket else http.forward
    )
    rewriter = Rewriter(address, session.keeps_base_url)
    work = asyncio.create_task(
        forward(upstream.of_session(session), rewriter, scope, receive, send)
    )
    watch = asyncio.create_task(_wait_for_sign_out(scope, address))
    try:
        await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
        if work.done():
            work.result()
        elif is_socket:
            with suppress(OSError, RuntimeError, TimeoutError):
                async with asyncio.timeout(2):
                    await send({"type": "websocket.close", "code": socket_connections.SIGNED_OUT})
    except ClusterError as problem:
        raise Refusal(status_for(problem), non_utf8.readable(str(problem))) from None
    finally:
        work.cancel()
        watch.cancel()
        await asyncio.gather(work, watch, return_exceptions=True)


async def _wait_for_sign_out(scope: Scope, address: AppAddress) -> None:
    """Return once the user is no longer confirmed. A database that is down is borne for a while."""
    loop = asyncio.get_running_loop()
    with suppress(TimeoutError):
        async with asyncio.timeout(socket_connections.CONFIRMED_FOR_SECONDS) as deadline:
            while True:
                await asyncio.sleep(socket_connections.IDENTIFY_EVERY_SECONDS)
                asked_at = loop.time()
                try:
                    await access.admitted_session(scope, address)
                    deadline.reschedule(asked_at + socket_connections.CONFIRMED_FOR_SECONDS)
                except Refusal as refusal:
                    if refusal.status in (401, 403, 404, 410):
                        return
