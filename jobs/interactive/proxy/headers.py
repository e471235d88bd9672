"""Rewrites a request for the app, and the app's response for the browser."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings

from jobs.interactive.addresses import AppAddress
from jobs.pages.websockets import Scope
from scheduler.app_host.status import Address

Headers = list[tuple[bytes, bytes]]

_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"upgrade", b"expect"),
}
_REPLACED_IN_REQUESTS = (b"x-forwarded-", b"forwarded", b"x-real-ip", b"sec-websocket-")
# With these an app could steer the site's reverse proxy, or change what a browser keeps for the
# portal's host. The web server adds the date and the framing itself.
_KEPT_FROM_BROWSERS = (
    *(b"x-accel-", b"x-sendfile", b"clear-site-data", b"strict-transport-security", b"alt-svc"),
    *(b"jobdeck-", b"date", b"transfer-encoding"),
)
_PORTALS_COOKIE = re.compile(rb"[\s=]*(__host-)?jobdeck-", re.IGNORECASE)
_LOCAL_NAMES = ("localhost", "127.0.0.1", "0.0.0.0", "::1", "::")


@dataclass(frozen=True)
class Rewriter:
    address: AppAddress
    keeps_base_url: bool

    def target(self, scope: Scope) -> bytes:
        """Return the path and query that the app is asked for."""
        path: bytes = scope["raw_path"].removeprefix(self._removed_prefix.encode())
        return path + (b"?" + scope["query_string"] if scope["query_string"] else b"")

    def for_app(self, scope: Scope, gateway: Address) -> Headers:
        """Return the request's headers without anything that proves the user to the portal."""
        sign_in_header = settings.SITE.header.lower().encode() if settings.SITE else b""
        headers = []
        for name, value in _end_to_end(scope["headers"]):
            if name == b"cookie":
                pairs = (each for each in value.split(b";") if not _PORTALS_COOKIE.match(each))
                value = b";".join(pairs).strip()
            is_credential = name == b"authorization" and (gateway.token or b"jobdeck_" in value)
            is_replaced = name == sign_in_header or name.startswith(_REPLACED_IN_REQUESTS)
            if not (is_credential or is_replaced or (name == b"cookie" and not value)):
                headers.append((name, value))
        headers.append((b"x-forwarded-proto", self.address.scheme.encode()))
        if self._removed_prefix:
            headers.append((b"x-forwarded-prefix", self._removed_prefix.encode()))
        if gateway.token:
            headers.append((b"authorization", f"Bearer {gateway.token}".encode()))
        return headers

    def for_browser(self, received: Iterable[tuple[bytes, bytes]], gateway: Address) -> Headers:
        received = list(received)
        is_chunked = any(name == b"transfer-encoding" for name, _ in received)
        headers = [(b"x-accel-buffering", b"no")]  # nginx would otherwise hold back a stream.
        for name, value in _end_to_end(received):
            if name.startswith(_KEPT_FROM_BROWSERS) or (name == b"content-length" and is_chunked):
                continue
            if name in (b"location", b"service-worker-allowed"):
                value = self._location(value.decode("latin-1"), gateway).encode("latin-1")
            elif name == b"set-cookie":
                if _PORTALS_COOKIE.match(value):
                    continue
                value = self._cookie(value.decode("latin-1")).encode("latin-1")
            headers.append((name, value))
        return headers

    @property
    def _removed_prefix(self) -> str:
        return "" if self.keeps_base_url else self.address.base_path.rstrip("/")

    def _location(self, location: str, gateway: Address) -> str:
        """Lead a redirect to the app's own host and port back to the session's address."""
        try:
            parts = urlsplit(location)
        except ValueError:
            return location
        node = gateway.node.lower()
        own = (*_LOCAL_NAMES, node, node.partition(".")[0], *gateway.addresses)
        is_to_app = parts.hostname in (*own, urlsplit(self.address.origin).hostname)
        if not (is_to_app or (location.startswith("/") and not parts.netloc)):
            return location
        path = parts._replace(scheme="", netloc="", path=self._outer(parts.path or "/")).geturl()
        return self.address.origin + path if parts.netloc else path

    def _cookie(self, cookie: str) -> str:
        """Keep a cookie to the session's own host and path."""
        pair, *attributes = cookie.split(";")
        kept = [pair]
        for attribute in attributes:
            name, _, value = (each.strip() for each in attribute.partition("="))
            if name.lower() == "path" and value.startswith("/") and "__Host-" not in pair:
                kept.append(f" Path={self._outer(value)}")
            elif name.lower() != "domain":
                kept.append(attribute)
        return ";".join(kept)

    def _outer(self, path: str) -> str:
        base = self.address.base_path
        return path if f"{path}/".startswith(base) else base + path[1:]


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if name not in _OF_ONE_HOP]
