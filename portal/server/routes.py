"""The addresses of the WebSockets."""

from portal.server import page_changes
from portal.server.socket_routes import route

urlpatterns = [
    route("changes/", page_changes.tell_of_changes, name="changes"),
]
