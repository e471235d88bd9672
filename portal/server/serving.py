"""Listens on a port, and serves the portal there with uvicorn."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import uvicorn
from django.core.handlers.wsgi import WSGIHandler
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request

from jobs.interactive import addresses
from jobs.interactive.proxy import websocket as app_websocket
from portal.server import request_checks
from portal.server.router import Router

BACKLOG = 1024
# This is longer than clients keep an idle connection. Otherwise the server might close one just as
# a client reuses it.
KEEP_ALIVE_SECONDS = 75
PING_SECONDS = 20  # Proxies commonly close a connection after 60 idle seconds.
PONG_WITHIN_SECONDS = 40
# uvicorn stops reading while a message waits for its handler, so few messages are ever queued.
MAX_MESSAGE_BYTES = 2 * 1024**2


def listen(host: str, port: int) -> socket.socket:
    """Do as `bind` does, but explain a failure to the user of a command."""
    try:
        return bind(host, port)
    except OSError as problem:
        raise _cannot_listen(port, problem) from None


def listen_on_loopback(port: int) -> list[socket.socket]:
    """Listen on IPv6 too, where browsers look first for the apps' hosts below `localhost`."""
    listener = listen("127.0.0.1", port)
    try:
        return [listener, bind("::1", listener.getsockname()[1])]
    except OSError as problem:
        if problem.errno != errno.EADDRINUSE:
            return [listener]  # IPv6 is turned off.
        with listener:
            if port:
                raise _cannot_listen(port, problem) from None
            return listen_on_loopback(0)


def _cannot_listen(port: int, problem: OSError) -> click.ClickException:
    reason = (
        "another program is using it" if problem.errno == errno.EADDRINUSE else problem.strerror
    )
    return click.ClickException(
        f"Cannot listen on port {port}: {reason}. Choose another with --port."
    )


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    # Connections inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _WebSocketProtocol(WebSocketsSansIOProtocol):
    def handle_connect(self, event: Request) -> None:
        """Allow larger messages to apps, such as a file that is given to a notebook's widget."""
        hosts = event.headers.get_all("Host")
        if hosts and addresses.of_request(hosts[0], event.path):
            self.conn.max_message_size = app_websocket.MAX_MESSAGE_BYTES
        super().handle_connect(event)


class WebServer(uvicorn.Server):
    """The server of one process. `run` returns after `stop`, when the last request has ended."""

    def __init__(self, django: WSGIHandler, **options: Any) -> None:
        config = uvicorn.Config(
            Router(django),
            interface="asgi3",
            lifespan="off",
            loop="asyncio",
            http="h11",
            h11_max_incomplete_event_size=request_checks.MAX_HEAD_BYTES,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            ws=_WebSocketProtocol,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_ping_interval=PING_SECONDS,
            ws_ping_timeout=PONG_WITHIN_SECONDS,
            ws_per_message_deflate=False,  # A compressor costs memory for each connection.
            proxy_headers=False,  # portal.web.proxy decides whose forwarding headers are accepted.
            server_header=False,
            log_config=None,
            access_log=False,
            **options,
        )
        super().__init__(config)

    def stop(self, *_: object) -> None:
        """Stop listening and close the WebSockets. This may be a signal's handler."""
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave the signals to whoever runs the server."""
        yield
