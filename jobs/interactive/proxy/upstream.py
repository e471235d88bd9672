"""This process's connections to one session's app: the route there, and those kept for reuse."""

import asyncio
import socket
import time
from concurrent.futures import Future
from contextlib import suppress

from django.db import close_old_connections

from jobs.background.limits import FairQueue
from jobs.clusters.connecting import connections
from jobs.interactive.models import AppSession
from jobs.interactive.proxy.use import UseDetector
from scheduler.app_host import routes, status
from scheduler.app_host.routes import Route
from scheduler.model.errors import ClusterError, Unreachable

KEEP_SECONDS = 30
MAX_KEPT = 16
REPORT_EVERY_SECONDS = 10
FORGET_AFTER_SECONDS = 600

_route_searches = FairQueue(per_user=8)
_upstreams: dict[str, "Upstream"] = {}


def of_session(session: AppSession) -> "Upstream":
    now = time.monotonic()
    if session.key not in _upstreams:
        for key, each in list(_upstreams.items()):
            if now - each.wanted_at > FORGET_AFTER_SECONDS:
                del _upstreams[key]
        _upstreams[session.key] = Upstream(session)
    upstream = _upstreams[session.key]
    upstream.wanted_at = now
    return upstream


class Upstream:
    def __init__(self, session: AppSession) -> None:
        self.wanted_at = 0.0
        self.use = UseDetector(self._report_use)
        self._session = session
        self._search: Future[Route] | None = None
        self._kept: dict[socket.socket, tuple[float, Route, asyncio.TimerHandle]] = {}
        self._reported_at = -REPORT_EVERY_SECONDS * 1.0
        self._report: asyncio.Task[None] | None = None

    async def connect(self) -> tuple[socket.socket, Route]:
        """Open a new connection to the app, or raise `ClusterError`."""
        search = self._search
        if search and search.done() and not search.exception():
            # The route is lost when the SSH connection is cut, or the job moves to another node.
            with suppress(Unreachable):
                return await search.result().connect(), search.result()
        if self._search is None or (self._search is search and search.done()):
            job = self._session.job
            self._search = _route_searches.submit((job.owner_id, job.cluster), self._find_route)
        route = await asyncio.shield(asyncio.wrap_future(self._search))
        return await route.connect(), route

    def take_kept(self, max_idle_seconds: float) -> tuple[socket.socket, Route] | None:
        """Return the connection that was used last, unless the app may have closed it since."""
        while self._kept:
            connection, (kept_at, route, timer) = next(reversed(self._kept.items()))
            if time.monotonic() - kept_at > max_idle_seconds:
                break
            timer.cancel()
            del self._kept[connection]
            try:
                connection.recv(1)
            except BlockingIOError:
                return connection, route
            except OSError:
                pass
            connection.close()
        return None

    def keep(self, connection: socket.socket, route: Route) -> None:
        if len(self._kept) >= MAX_KEPT:
            connection.close()
            return
        timer = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._drop, connection)
        self._kept[connection] = (time.monotonic(), route, timer)

    def _drop(self, connection: socket.socket) -> None:
        del self._kept[connection]
        connection.close()

    def _find_route(self) -> Route:
        job = self._session.job
        try:
            connection = connections.connect(job.cluster, job.owner)
            if not (address := status.read(connection.files, job.directory).address):
                raise Unreachable(f"{job.name} is not running just now.")
            return routes.find(connection.transport, address)
        finally:
            close_old_connections()

    def _report_use(self, route: Route) -> None:
        async def report() -> None:
            with suppress(ClusterError):
                await route.report_use()

        if time.monotonic() - self._reported_at > REPORT_EVERY_SECONDS:
            self._reported_at = time.monotonic()
            self._report = asyncio.create_task(report())
