"""Runs a personal portal: the web server, the workers and beat in one process, on loopback."""

import os
import signal
import sys
import threading
import webbrowser

import click
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from django.template.loader import render_to_string
from filelock import FileLock, Timeout

from jobs.background import leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import unfinished_writes
from jobs.clusters.polls import polling
from portal import startup
from portal.accounts.sign_in import link
from portal.logins import login_nodes
from portal.server import serving
from portal.settings.environment import write_private
from portal.storage import full_disk
from portal.workers import celery

FINISH_REQUESTS_SECONDS = 3


def serve(port: int, destination: str | None, *, open_browser: bool) -> None:
    lock = lock_data_directory()
    listeners = serving.listen_on_loopback(port)
    address = f"http://127.0.0.1:{listeners[0].getsockname()[1]}"
    full_disk.release_reserve()
    if not full_disk.has_space(full_disk.STEP_BYTES // 2):
        raise click.ClickException(
            f"The disk or your quota is full at {settings.DATA_DIR}. Delete some files first."
        )
    full_disk.keep_reserve()
    startup.migrate()
    sign_in_link = prepare_sign_in(address)
    if destination:
        click.echo(f"Connecting to {destination}…")
        click.echo(login_nodes.add_at_start(destination))
    server = serving.WebServer(WSGIHandler())
    _handle_signals(server)
    start_background_work()
    connection.close()  # This thread goes on to run the event loop, which uses no database.
    announce(sign_in_link)
    if open_browser:
        threading.Thread(target=_open_browser, daemon=True).start()
    with lock:
        server.run(listeners)
        _stop()


def _handle_signals(server: serving.WebServer) -> None:
    def finish_requests(*_: object) -> None:
        server.stop()
        signal.alarm(FINISH_REQUESTS_SECONDS)

    for at_once in (signal.SIGINT, signal.SIGQUIT, signal.SIGALRM):
        signal.signal(at_once, _stop)
    signal.signal(signal.SIGTERM, finish_requests)
    # The portal outlives its terminal. Jobs would inherit SIG_IGN, but do not inherit a handler.
    signal.signal(signal.SIGHUP, lambda *_: None)


def _stop(*_: object) -> None:
    try:
        click.echo("Jobdeck has stopped. Submitted jobs go on.")
    finally:
        exit_at_once()


def lock_data_directory() -> FileLock:
    lock = FileLock(settings.DATA_DIR / "serve.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise click.ClickException(
            f"Jobdeck is already running on the data in {settings.DATA_DIR}.\n"
            f"Open {(settings.DATA_DIR / 'sign-in.html').as_uri()} to reach it, stop it first, "
            "or give this one other data with --data-dir."
        ) from None
    return lock


def prepare_sign_in(address: str) -> str:
    """Create and return a new sign-in link, and write the private page that redirects to it."""
    sign_in_link = link.renew(address)
    page = render_to_string("accounts/redirect.html", {"link": sign_in_link})
    write_private(settings.DATA_DIR / "sign-in.html", page)
    return sign_in_link


def start_background_work() -> None:
    # A request releases the interpreter lock at each query and each write. With the usual interval
    # of 5 ms, it would wait that long every time for a poll that is parsing a long queue.
    sys.setswitchinterval(0.0002)
    link.personal_user()
    leases.release_all()
    polling.make_all_due()
    unfinished_writes.abandon_all()
    celery.start_workers()
    celery.start_beat()
    enqueue(Task.TICK)  # The first polls need not wait for beat.
    # Beat first sends this after an hour, and a portal may never run for so long.
    enqueue(Task.CLEAN_UP)


def announce(sign_in_link: str) -> None:
    click.echo(f"\nJobdeck is running. Sign in with this link:\n\n    {sign_in_link}\n")
    click.echo(f"Its data is in {settings.DATA_DIR}. Press Ctrl-C to stop.")


def _open_browser() -> None:
    # Without a display, `webbrowser` would start a text browser in this terminal.
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        # Others on this machine can read command lines, so the link itself is not passed.
        webbrowser.open((settings.DATA_DIR / "sign-in.html").as_uri())


def exit_at_once() -> None:
    """End the process without waiting for its threads, one of which may be stuck on a hung cluster.

    Nothing is lost: requested work is stored in the database, and is resumed at the next start.
    """
    failure = sys.exception()
    os._exit(
        failure.code if isinstance(failure, SystemExit) and isinstance(failure.code, int) else 0
    )
