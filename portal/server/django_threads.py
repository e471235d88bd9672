"""Runs Django as a WSGI application in threads, and streams bodies to and from them.

Django's own ASGI handler would store a whole upload before the view runs. a2wsgi's responder would
neither notice a client that has gone nor a body that was cut off, so only its parts are used.
"""

import asyncio
import sys
import threading
from collections.abc import Hashable
from functools import partial
from typing import Any, cast
from urllib.parse import unquote_to_bytes, urlsplit
from wsgiref.util import FileWrapper

from a2wsgi.wsgi import Body, build_environ
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler

from jobs.background import limits
from jobs.background.limits import FairQueue
from jobs.pages.websockets import Message, Receive, Scope, Send, current_client
from portal.accounts.authentication import USER_ID

THREADS_PER_CLIENT = 48  # `thread_limits` decides how many of these can wait for files.
MAX_THREADS = 1024
REMEMBERED_CLIENTS = 50_000
# A request body of up to this size is read before a thread is taken.
SMALL_BODY_BYTES = 64 * 1024
# A thread waits while this much of its response has not been sent.
MAX_UNSENT_BYTES = 256 * 1024
# If a view leaves more of a body unread, the connection is closed instead of being read to its end.
MAX_DISCARDED_BYTES = 16 * 1024**2


def environ_of(scope: Scope, body: object) -> dict[str, Any]:
    environ = cast(dict[str, Any], build_environ(cast(Any, scope), cast(Body, body)))
    # The scope's decoded path has lost any bytes that are not UTF-8.
    path = scope["raw_path"]
    if path.startswith((b"http://", b"https://")):
        path = urlsplit(path).path
    environ["PATH_INFO"] = unquote_to_bytes(path).decode("latin-1")
    environ["wsgi.errors"] = sys.stderr
    environ["wsgi.file_wrapper"] = lambda file, _: FileWrapper(file, MAX_UNSENT_BYTES)
    return environ


class DjangoThreads:
    def __init__(self, django: WSGIHandler) -> None:
        self._django = django
        # Changes have a queue of their own, so that a flood of them delays no page.
        new_queue = partial(
            FairQueue,
            THREADS_PER_CLIENT,
            slow_seconds=2,
            max_threads=MAX_THREADS,
            remembers_idle_users=True,
        )
        self._reads = new_queue(for_all_users=8, for_busy_users=4)
        self._changes = new_queue(for_all_users=5, for_busy_users=1)
        self._users: dict[Hashable, int] = {}  # by client, with the one that was seen latest last

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = _RequestBody(scope, receive)
        if not await request.read_if_small():
            return
        loop = asyncio.get_running_loop()
        environ = environ_of(scope, Body(loop, cast(Any, request.next_part)))
        response = _Response(scope["method"])
        queue = self._reads if scope["method"] in ("GET", "HEAD") else self._changes
        produce = partial(response.produce, self._django, environ)
        client = current_client.get()
        owner = ("user", self._users[client]) if client in self._users else client
        work = asyncio.wrap_future(queue.submit(owner, produce))
        work.add_done_callback(lambda _: self._remember(client, environ.get(USER_ID)))
        try:
            await response.send(work, request, send)
        finally:
            response.abandon()
        await work

    def _remember(self, client: Hashable, user_id: int | None) -> None:
        """Note whose the client is, so that more tokens or sessions give a user no more turns."""
        self._users.pop(client, None)
        if user_id and settings.SITE:
            self._users[client] = user_id
        if len(self._users) > REMEMBERED_CLIENTS:
            del self._users[next(iter(self._users))]


class _RequestBody:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        headers = dict(scope["headers"])
        self._receive = receive
        self._is_chunked = b"transfer-encoding" in headers
        self._unread_bytes = int(headers.get(b"content-length", 0))
        self._whole: bytes | None = None
        self._is_discarded = False

    @property
    def is_worth_discarding(self) -> bool:
        return not self._is_chunked and self._unread_bytes <= MAX_DISCARDED_BYTES

    async def read_if_small(self) -> bool:
        """Read a small body now, and return false if it was cut off."""
        if self._is_chunked or self._unread_bytes > SMALL_BODY_BYTES:
            return True
        parts = []
        try:
            while self._unread_bytes:
                parts.append((await self.next_part())["body"])
        except ConnectionError:
            return False
        self._whole = b"".join(parts)
        return True

    async def next_part(self) -> Message:
        if self._whole is not None:
            return {"body": self._whole}
        if self._is_discarded:
            raise ConnectionAbortedError("The response has begun, so the body was discarded.")
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ConnectionResetError("The client went away before the end of the body.")
        self._unread_bytes -= len(message["body"])
        return message

    async def wait_for_disconnect(self) -> None:
        self._is_discarded = True
        while (await self._receive())["type"] != "http.disconnect":
            pass


class _Response:
    """A response that a thread produces while the event loop sends it."""

    def __init__(self, method: str) -> None:
        self._method = method
        self._loop = asyncio.get_running_loop()
        self._status = 500
        self._headers: list[tuple[bytes, bytes]] = []
        self._allowed_bytes = sys.maxsize
        self._unsent = bytearray()
        self._has_news = asyncio.Event()
        self._has_room = threading.Condition()
        self._is_abandoned = False

    def produce(self, django: Any, environ: dict[str, Any]) -> None:
        chunks = django(environ, self._start)
        try:
            for chunk in chunks:
                if not self._write(chunk):
                    break
        finally:
            # Django sends `request_finished` from here, which frees what the request holds.
            chunks.close()

    def _start(self, status: str, headers: list[tuple[str, str]]) -> None:
        self._status = int(status[:3])
        self._headers = [
            (name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers
        ]
        for name, value in headers:
            if name.lower() == "content-length":
                self._allowed_bytes = int(value)  # A file may grow while it is sent.
        if self._method == "HEAD" or self._status in (204, 304):
            self._allowed_bytes = 0

    def _write(self, chunk: bytes) -> bool:
        """Hand a chunk to the event loop, and return whether more is wanted."""
        chunk = chunk[: self._allowed_bytes]
        self._allowed_bytes -= len(chunk)
        with self._has_room:
            is_first = not self._unsent
            self._unsent += chunk
            if not self._allowed_bytes:
                return False
            if is_first:
                self._loop.call_soon_threadsafe(self._has_news.set)
            if len(self._unsent) >= MAX_UNSENT_BYTES:
                limits.note_waiting()
            self._has_room.wait_for(
                lambda: self._is_abandoned or len(self._unsent) < MAX_UNSENT_BYTES
            )
            return not self._is_abandoned

    def abandon(self, *_: object) -> None:
        """Have the thread stop at its next chunk."""
        with self._has_room:
            self._is_abandoned = True
            self._has_room.notify()

    async def send(self, work: asyncio.Future[None], request: _RequestBody, send: Send) -> None:
        work.add_done_callback(lambda _: self._has_news.set())
        body, is_last = await self._take(work)
        closing = [] if request.is_worth_discarding else [(b"connection", b"close")]
        headers = self._headers + closing
        await send({"type": "http.response.start", "status": self._status, "headers": headers})
        if not is_last:
            # uvicorn's `send` does not tell that the client has gone. Only `receive` does.
            disconnect = asyncio.create_task(request.wait_for_disconnect())
            disconnect.add_done_callback(self.abandon)
            try:
                while not is_last:
                    await send({"type": "http.response.body", "body": body, "more_body": True})
                    body, is_last = await self._take(work)
            finally:
                disconnect.cancel()
        await send({"type": "http.response.body", "body": body})

    async def _take(self, work: asyncio.Future[None]) -> tuple[bytes, bool]:
        """Wait for more of the body, and return it with whether it is the end."""
        await self._has_news.wait()
        self._has_news.clear()
        if is_last := work.done():
            work.result()  # After a failure, the response must not end as if it were whole.
        with self._has_room:
            body = bytes(self._unsent)
            self._unsent.clear()
            self._has_room.notify()
        return body, is_last
