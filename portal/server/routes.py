"""The addresses of the WebSockets."""

from jobs.terminal import websocket
from portal.server import page_changes
from portal.server.socket_routes import route

urlpatterns = [
    route("changes/", page_changes.tell_of_changes, name="changes"),
    route(
        "api/v1/terminals/<int:terminal_id>/socket",
        websocket.serve,
        admit=websocket.admit,
        name="terminal",
    ),
]
