"""The ASGI application, which passes each connection to the code for its kind of traffic."""

from collections.abc import Hashable

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import parse_cookie

from jobs.pages.websockets import Receive, Scope, Send, current_client
from portal.server import request_checks, socket_connections, socket_probe
from portal.server.apps import requests as app_requests
from portal.server.django_threads import DjangoThreads
from portal.server.request_checks import Refusal

# It tells `jobdeck check` that a refusal is Jobdeck's, and not a proxy's.
REFUSAL_HEADER = "Jobdeck-Refusal"


class Router:
    def __init__(self, django: WSGIHandler) -> None:
        self._django = DjangoThreads(django)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope = request_checks.checked(scope)
            address = app_requests.address_of(scope)
            current_client.set(hash((address, _credentials(scope))))
            if address:
                await app_requests.serve(scope, address, receive, send)
            elif socket_probe.is_probe(scope):
                await socket_probe.serve(scope, receive, send)
            elif scope["type"] == "websocket":
                await socket_connections.serve(scope, receive, send)
            else:
                socket_probe.refuse_lost_upgrade(scope)
                await self._django.serve(scope, receive, send)
        except Refusal as refusal:
            await _refuse(scope, send, refusal)


def _credentials(scope: Scope) -> Hashable:
    """Return the request's token and session, unchecked, since a check would need a thread."""
    headers = dict(scope["headers"])
    cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
    return headers.get(b"authorization"), cookies.get(settings.SESSION_COOKIE_NAME)


async def _refuse(scope: Scope, send: Send, refusal: Refusal) -> None:
    response = "websocket.http.response" if scope["type"] == "websocket" else "http.response"
    body = refusal.message.encode(errors="replace")
    headers = [
        (b"content-type", b"text/plain; charset=utf-8"),
        (b"content-length", b"%d" % len(body)),
        (b"x-content-type-options", b"nosniff"),
        (REFUSAL_HEADER.encode(), b"true"),
        (b"connection", b"close"),
    ]
    await send({"type": f"{response}.start", "status": refusal.status, "headers": headers})
    await send({"type": f"{response}.body", "body": body})
