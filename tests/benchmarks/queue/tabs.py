"""Tabs that have a list open, and ask what static/pages/live.js would, from one event loop."""

import asyncio
import json
import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

MAX_INTERVALS_AHEAD = 2
GIVE_UP_SECONDS = 60


@dataclass
class Outcomes:
    seconds: list = field(default_factory=list)  # of each refresh
    drawn: int = 0  # how many refreshes brought a list, and not a 304
    errors: list = field(default_factory=list)


class Tab:
    """Loads a page, holds its WebSocket, and refreshes its list by the timer and at notices."""

    def __init__(self, rig, path, credentials, outcomes):
        self._url, self._path, self._outcomes = urlsplit(rig.address), path, outcomes
        self._trust = rig.trust if self._url.scheme == "https" else None
        self._credentials, self._streams = credentials, None
        self._page_seconds, self._least_seconds = 0, 0
        self._has_changed = asyncio.Event()

    async def stay_open(self):
        try:
            status, _, body = await self._get({})
            assert status == 200, status
            page = zlib.decompress(body, wbits=31).decode()
            self._page_seconds = int(re.search(r'data-live="(\d+)"[^>]*topics="queue', page)[1])
            page_user = re.search(r'name="page-user" content="(\w+)"', page)[1]
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(page_user))
                tasks.create_task(self._keep_refreshing(page_user))
        except* Exception as problems:  # The tab stops, and the run has failed.
            self._outcomes.errors += problems.exceptions
        finally:
            self._disconnect()

    async def _listen(self, page_user):
        origin = self._url.geturl()
        async with connect(
            f"{origin.replace('http', 'ws', 1)}/changes/?page-user={page_user}",
            origin=origin,
            additional_headers=self._credentials,
            ssl=self._trust,
            proxy=None,
            ping_interval=None,
            open_timeout=GIVE_UP_SECONDS,
        ) as socket:
            while True:
                message = json.loads(await socket.recv())
                if isinstance(message, dict):
                    self._least_seconds = message["queue_seconds"]
                elif "queue" in message:
                    self._has_changed.set()

    async def _keep_refreshing(self, page_user):
        headers = {"HX-Request": "true", "Hears-Changes": "true", "Page-User": page_user}
        ahead_by = 0
        while True:
            interval = max(self._page_seconds, self._least_seconds)
            due_at = time.monotonic() + interval + ahead_by
            await asyncio.sleep(interval + ahead_by - MAX_INTERVALS_AHEAD * interval)
            with suppress(TimeoutError):
                async with asyncio.timeout(due_at - time.monotonic()):
                    await self._has_changed.wait()
            self._has_changed.clear()
            started = time.monotonic()
            ahead_by = max(due_at - started, 0)
            status, answer, _ = await self._get(headers)
            self._outcomes.seconds.append(time.monotonic() - started)
            if status == 200:
                headers["If-None-Match"] = answer["etag"]
                self._outcomes.drawn += 1
            elif status != 304:
                self._outcomes.errors.append(status)

    async def _get(self, headers):
        if not self._streams or self._streams[0].at_eof():
            self._disconnect()
            address = self._url.hostname, self._url.port
            self._streams = await asyncio.open_connection(*address, ssl=self._trust)
        reader, writer = self._streams
        headers = (
            {"Host": self._url.netloc, "Accept-Encoding": "gzip"} | self._credentials | headers
        )
        lines = [f"GET {self._path} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        writer.write("\r\n".join(lines).encode())
        async with asyncio.timeout(GIVE_UP_SECONDS):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            status, pairs = int(first.split()[1]), (line.split(": ", 1) for line in lines)
            answer = {name.lower(): value for name, value in pairs}
            body = await reader.readexactly(0 if status == 304 else int(answer["content-length"]))
        return status, answer, body

    def _disconnect(self):
        if self._streams:
            self._streams[1].close()
