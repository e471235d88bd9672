"""Runs a site's web server in several processes, which gunicorn replaces if they die or hang."""

import os
import resource
import signal
import socket
from contextlib import suppress
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from portal.server.serving import BACKLOG, WebServer

WANTED_OPEN_FILES = 65536


def run(listener: socket.socket, processes: int) -> None:
    _allow_more_open_files()
    # A database connection must not be shared across the fork.
    connection.close()
    if hasattr(connection, "close_pool"):
        connection.close_pool()
    _Manager(
        bind=f"fd://{listener.detach()}",
        backlog=BACKLOG,
        workers=processes,
        worker_class=_WebProcess,
        loglevel="warning",
        control_socket_disable=True,
    ).run()


def _allow_more_open_files() -> None:
    """Raise the usual limit of 1,024 open files, since every open tab keeps a connection."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(WANTED_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _Manager(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        return WSGIHandler()


class _WebProcess(Worker):  # type: ignore[misc]
    def run(self) -> None:
        async def report_to_manager() -> None:
            self.notify()
            if os.getppid() != self.ppid:
                server.stop()

        server = WebServer(self.wsgi, callback_notify=report_to_manager, timeout_notify=0)
        signal.set_wakeup_fd(-1)  # Nothing reads the pipe that gunicorn has set for this.
        signal.signal(signal.SIGTERM, server.stop)
        if self.alive:
            server.run([each.sock for each in self.sockets])

    def handle_quit(self, *_: object) -> None:
        """End at once on Ctrl-C, without waiting for a thread that a hung cluster holds."""
        os._exit(0)
