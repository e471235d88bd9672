"""Runs a site's processes: any number of web servers and workers, and one beat."""

import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click
from celery import signals
from celery.utils.dispatch import Signal
from django.conf import settings
from django.core.cache import cache
from django.utils.crypto import salted_hmac
from kombu.exceptions import OperationalError
from psycopg_pool import PoolTimeout

from jobs.background import leases, task_queues
from jobs.background.sending import Task
from portal import startup
from portal.workers import celery

logger = logging.getLogger(__name__)

FINISH_WITHIN_SECONDS = 5


def web(host: str, port: int, processes: int) -> None:
    from portal.server import process_manager, serving  # Workers and beat do not need these.

    # This comes before listening, or requests would hang while the database is down.
    startup.migrate_when_database_is_up()
    _warn_if_secret_key_differs()
    listener = serving.listen(host, port)
    click.echo(f"Listening on {host}, port {listener.getsockname()[1]}.")
    process_manager.run(listener, processes)


def worker(heartbeat: Path | None) -> NoReturn:
    startup.migrate_when_database_is_up()
    _warn_if_secret_key_differs()
    for each in (logging.getLogger("celery.app.trace"), task_queues.logger):
        each.addFilter(_is_not_pool_timeout)
    _touch_on(signals.task_success, heartbeat)
    threads = celery.start_workers()
    with suppress(OperationalError):  # Redis may be down.
        celery.app.signature(Task.CLEAN_UP.value).delay()  # Beat first sends this after an hour.
    _supervise(threads, "The worker")


def beat(heartbeat: Path | None) -> NoReturn:
    logging.getLogger("celery.beat").addFilter(_strip_traceback)
    _touch_on(signals.after_task_publish, heartbeat)
    _supervise([celery.start_beat()], "Beat")


def _warn_if_secret_key_differs() -> None:
    """A machine that was not given the site's key makes its own, and would fail only at times."""
    # The cache encrypts all but integers with that very key.
    ours = int(salted_hmac("jobdeck key check", "").hexdigest()[:12], 16)
    if cache.get("secret-key-digest", ours) != ours:
        logger.warning(
            "%s is not the key of the process that started before this one. Unless you have just "
            "replaced it, copy the same file to every machine, or users will be signed out.",
            settings.DATA_DIR / "secret-key",
        )
    cache.set("secret-key-digest", ours, timeout=None)


def _is_not_pool_timeout(record: logging.LogRecord) -> bool:
    """Drop the tracebacks of timeouts in the database pool.

    While the database is down, the pool logs why, and two tracebacks a second would bury that.
    """
    failure = record.exc_info[1] if record.exc_info else None
    return not (failure and isinstance(failure.__cause__, PoolTimeout))


def _strip_traceback(record: logging.LogRecord) -> bool:
    """Shorten beat's errors, which take a hundred lines for each message that it cannot send."""
    if record.exc_info:
        record.msg, record.args = record.getMessage().partition("\n")[0], ()
        record.exc_info = None
    return True


def _touch_on(event: Signal, file: Path | None) -> None:
    def touch(**_: Any) -> None:
        if file:
            file.touch()

    event.connect(touch, weak=False)


def _supervise(threads: list[threading.Thread], name: str) -> NoReturn:
    """Wait until a signal arrives or a thread dies, and then end the process.

    Work that does not end soon is not waited for, because it is stored and will be resumed.
    """

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            leases.hand_over(FINISH_WITHIN_SECONDS)
        finally:
            os._exit(0)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    click.echo(f"{name} is running.")
    while all(thread.is_alive() for thread in threads):
        threads[0].join(1)
    click.echo(f"{name} has failed.", err=True)
    os._exit(1)
