"""Listens on a port, and serves the portal there with uvicorn."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import uvicorn
from django.core.handlers.wsgi import WSGIHandler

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
        taken = problem.errno == errno.EADDRINUSE
        reason = "another program is using it" if taken else problem.strerror
        raise click.ClickException(
            f"Cannot listen on port {port}: {reason}. Choose another with --port."
        ) from None


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    # Connections inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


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
            ws="websockets-sansio",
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
