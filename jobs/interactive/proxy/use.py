"""Tells a person's use of an app from what its page sends by itself, for the idle timeout.

A tab that is only open keeps asking for the same pages, and sends short messages to stay connected.
Whatever else it sends counts as use.
"""

import re
from collections.abc import Callable

from jobs.pages.websockets import Scope
from scheduler.app_host.routes import Route

MAX_REMEMBERED = 2000
MAX_KEEPALIVE_BYTES = 16
# Many pages add the time to an address, to get past caches.
_TIME = re.compile(rb"[0-9]{10,}")
# A desktop's page asks for the next picture, and answers the server's fences, by itself.
_VNC_BY_ITSELF = (3, 150, 248)


class UseDetector:
    def __init__(self, on_use: Callable[[Route], None]) -> None:
        self._on_use = on_use
        self._seen: set[int] = set()

    def note_request(self, scope: Scope, route: Route) -> None:
        page = hash((scope["raw_path"], _TIME.sub(b"", scope["query_string"])))
        # A script sends no such header.
        mode = dict(scope["headers"]).get(b"sec-fetch-mode", b"navigate")
        if scope["method"] != "GET" or mode == b"navigate" or page not in self._seen:
            self._on_use(route)
        if len(self._seen) >= MAX_REMEMBERED:
            self._seen.clear()
        self._seen.add(page)

    def note_message(self, message: bytes | str, route: Route) -> None:
        # A key that is pressed in a terminal is a short text, which a keepalive rarely is.
        if isinstance(message, str) or len(message) > MAX_KEEPALIVE_BYTES:
            self._on_use(route)

    def note_vnc_message(self, message: bytes, route: Route) -> None:
        if message and message[0] not in _VNC_BY_ITSELF:
            self._on_use(route)
