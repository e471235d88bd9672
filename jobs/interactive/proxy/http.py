"""Streams one HTTP request to an app and its response back. Each waits for its slower end."""

import asyncio
import socket
from contextlib import suppress

import h11

from jobs.interactive.proxy.headers import Rewriter
from jobs.interactive.proxy.upstream import KEEP_SECONDS, Upstream
from jobs.pages.websockets import Receive, Scope, Send
from scheduler.app_host.routes import Route
from scheduler.model.errors import Unreachable

READ_BYTES = 1024 * 1024
# Some servers close a connection after two idle seconds. A request that cannot be sent twice must
# not meet one just then.
SURELY_OPEN_SECONDS = 1


class NoResponse(Unreachable):
    """The connection ended before the response began."""


async def forward(
    upstream: Upstream, rewriter: Rewriter, scope: Scope, receive: Receive, send: Send
) -> None:
    """Raises `ClusterError` only as long as nothing has been sent to the client."""
    headers = dict(scope["headers"])
    has_body = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0
    is_repeatable = scope["method"] in ("GET", "HEAD") and not has_body
    if kept := upstream.take_kept(KEEP_SECONDS if is_repeatable else SURELY_OPEN_SECONDS):
        try:
            return await _Exchange(upstream, *kept, rewriter, scope).run(has_body, receive, send)
        except NoResponse:
            if not is_repeatable:
                raise
    connection, route = await upstream.connect()
    return await _Exchange(upstream, connection, route, rewriter, scope).run(
        has_body, receive, send
    )


class _Exchange:
    def __init__(
        self,
        upstream: Upstream,
        connection: socket.socket,
        route: Route,
        rewriter: Rewriter,
        scope: Scope,
    ) -> None:
        self._upstream, self._connection, self._route = upstream, connection, route
        self._rewriter, self._scope = rewriter, scope
        self._http = h11.Connection(h11.CLIENT)
        self._loop = asyncio.get_running_loop()
        self._is_request_sent = False

    async def run(self, has_body: bool, receive: Receive, send: Send) -> None:
        self._upstream.use.note_request(self._scope, self._route)
        request = asyncio.create_task(self._send_request(has_body, receive))
        response = asyncio.create_task(self._send_response(send))
        try:
            done, _ = await asyncio.wait([request, response], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            request.cancel()
            response.cancel()
            await asyncio.gather(request, response, return_exceptions=True)
            is_done = self._is_request_sent and self._http.their_state is h11.DONE
            if is_done and self._http.our_state is h11.DONE and not any(self._http.trailing_data):
                self._upstream.keep(self._connection, self._route)
            else:
                self._connection.close()

    async def _send_request(self, has_body: bool, receive: Receive) -> None:
        """Send the request, and return once the client has gone."""
        head = h11.Request(
            method=self._scope["method"],
            target=self._rewriter.target(self._scope),
            headers=self._rewriter.for_app(self._scope, self._route.gateway),
        )
        # An app may answer and close before it has read the whole body.
        with suppress(OSError, h11.LocalProtocolError):
            await self._write(head)
            while has_body:
                message = await receive()
                if message["type"] == "http.disconnect":
                    return
                await self._write(h11.Data(data=message["body"]))
                has_body = message.get("more_body", False)
            await self._write(h11.EndOfMessage())
            self._is_request_sent = True
        while (await receive())["type"] != "http.disconnect":
            pass

    async def _write(self, event: h11.Request | h11.Data | h11.EndOfMessage) -> None:
        if data := self._http.send(event):
            await self._loop.sock_sendall(self._connection, data)

    async def _send_response(self, send: Send) -> None:
        try:
            while not isinstance(head := await self._next_event(), h11.Response):
                pass
        except (OSError, h11.RemoteProtocolError):
            raise NoResponse("The app gave no response.") from None
        headers = self._rewriter.for_browser(head.headers, self._route.gateway)
        await send({"type": "http.response.start", "status": head.status_code, "headers": headers})
        # Without its end, the server closes the connection, and the client sees the loss.
        with suppress(OSError, h11.RemoteProtocolError):
            while isinstance(event := await self._next_event(), h11.Data):
                await send({"type": "http.response.body", "body": event.data, "more_body": True})
                # A fast download never has to wait, and would hold the loop.
                await asyncio.sleep(0)
            await send({"type": "http.response.body"})

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._loop.sock_recv(self._connection, READ_BYTES))
        if isinstance(event, h11.ConnectionClosed) or event is h11.PAUSED:
            raise ConnectionResetError
        return event
