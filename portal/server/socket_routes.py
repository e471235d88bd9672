"""How a WebSocket's route is declared and found."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, cast

from django.conf import settings
from django.urls import URLPattern, path, resolve

from jobs.pages.websockets import WebSocket

Handler = Callable[..., Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Endpoint:
    handler: Handler
    admit: Callable[..., object] | None

    async def __call__(self, socket: WebSocket, **arguments: object) -> None:
        await self.handler(socket, **arguments)


def route(
    pattern: str,
    handler: Handler,
    *,
    admit: Callable[..., object] | None = None,
    name: str | None = None,
) -> URLPattern:
    """Declare that `handler(socket, **arguments)` serves the accepted WebSockets at an address.

    Before a socket is accepted, `admit(user, **arguments)` runs in a thread. It refuses the
    handshake by raising `Http404`, `PermissionDenied` or a `ClusterError`.
    """
    return cast(
        URLPattern, path(pattern, cast(Any, Endpoint(handler, admit)), name=cast(str, name))
    )


def find(path_info: str) -> tuple[Endpoint, dict[str, Any]]:
    """Return the endpoint at a path and its arguments, or raise `Http404`."""
    match = resolve(path_info, settings.WEBSOCKET_URLCONF)
    return cast(Endpoint, match.func), match.kwargs
