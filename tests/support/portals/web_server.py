"""The portal's web server in a thread of the test's process, for what needs a real connection."""

import socket
import threading
from contextlib import ExitStack

import pytest
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from websockets.sync.client import connect

from portal.server import serving


class ThreadedServer(ExitStack):
    """It serves Django, or the WSGI application that it is given."""

    def __init__(self, application=None):
        super().__init__()
        listener = serving.bind("127.0.0.1", 0)
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self.server = serving.WebServer(application or WSGIHandler())
        thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        thread.start()
        self.callback(thread.join, 60)
        self.callback(self.server.stop)

    def connection(self, source="127.0.0.1"):
        return self.enter_context(
            socket.create_connection(("127.0.0.1", self.port), 60, source_address=(source, 0))
        )

    def socket(self, path, headers=(), *, source="127.0.0.1", host=None, **options):
        """An open WebSocket. A refused one raises `InvalidStatus`."""
        address = f"ws://{host or f'127.0.0.1:{self.port}'}{path}"
        connection = self.connection(source)
        connection.settimeout(None)
        return self.enter_context(
            connect(address, sock=connection, additional_headers=headers, proxy=None, **options)
        )

    def as_page(self, user):
        """The headers that a page sends for the `jobdeck` fixture, or for a site's member."""
        cookie = user.browser.cookies[settings.SESSION_COOKIE_NAME]
        origin = settings.SITE.origin if settings.SITE else self.address
        return {"Cookie": f"{cookie.key}={cookie.value}", "Origin": origin}

    def as_script(self, user):
        return {"Authorization": user.api.defaults["HTTP_AUTHORIZATION"]}


@pytest.fixture
def web_server():
    """Use it with `jobdeck` or `jobdeck_site`, and name it after them so that it stops first."""
    with ThreadedServer() as server:
        yield server
