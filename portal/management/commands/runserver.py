"""Replaces Django's `runserver` with one that also serves WebSockets and runs background work."""

from typing import Any

import click
from django.contrib.staticfiles.management.commands import runserver
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import CommandError

from portal import startup
from portal.processes import personal
from portal.server import serving


class _Server:
    """The portal's own server, with the methods that Django calls on its development server."""

    def __init__(self, address: tuple[str, int], *_: object, **__: object) -> None:
        self._listener = serving.bind(*address)
        self.server_port = self._listener.getsockname()[1]

    def set_app(self, django: WSGIHandler) -> None:
        self._server = serving.WebServer(django)

    def serve_forever(self) -> None:
        self._server.run([self._listener])


class Command(runserver.Command):
    help = "Starts the development server, with Jobdeck's workers in it."
    server_cls = _Server  # type: ignore[assignment]

    def run(self, **options: Any) -> None:
        """Run the server, and then exit without Python's usual clean-up.

        That clean-up would close the workers' thread pools while Celery is still handing tasks to
        them.
        """
        try:
            super().run(**options)
        except SystemExit:
            self._exit()
        self._exit()

    def _exit(self) -> None:
        self.stdout.flush()
        personal.exit_at_once()

    def on_bind(self, server_port: int) -> None:
        try:
            self.lock: Any = personal.lock_data_directory()
        except click.ClickException as problem:
            raise CommandError(problem.message) from None
        startup.migrate()
        personal.announce(personal.prepare_sign_in(f"http://127.0.0.1:{server_port}"))
        personal.start_background_work()
