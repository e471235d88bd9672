"""Runs the web application under gunicorn."""

import errno
import socket
from typing import Any

import click
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from gunicorn.app.base import BaseApplication


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as problem:
        taken = problem.errno == errno.EADDRINUSE
        reason = "another program is using it" if taken else problem.strerror
        raise click.ClickException(
            f"Cannot listen on port {port}: {reason}. Choose another with --port."
        ) from None


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, **options: Any) -> None:
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "worker_class": "gthread",
            "threads": 48,  # `thread_limits` decides how many of these one user can hold.
            # This is longer than clients keep an idle connection. Otherwise the server might close
            # one just as a client reuses it.
            "keepalive": 75,
            # portal.web.proxy decides whose forwarding headers are accepted.
            "forwarded_allow_ips": "",
            "loglevel": "warning",
            "control_socket_disable": True,
            **options,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        return WSGIHandler()

    def run(self) -> None:
        # A database connection must not be shared across the fork.
        connection.close()
        if hasattr(connection, "close_pool"):
            connection.close_pool()
        super().run()
