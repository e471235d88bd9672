"""What every way of starting Jobdeck does first."""

import ctypes
import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command, execute_from_command_line
from django.db import InterfaceError, OperationalError, connection
from filelock import FileLock

from scheduler.errors import Unreachable

M_ARENA_MAX = -8  # from glibc's malloc.h


def set_up_django() -> None:
    """Load the settings, or exit with what is wrong with them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    # Or each thread that has once polled a long queue keeps that memory to itself.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
    gc.disable()  # what is imported stays, so looking through it for garbage only slows the start
    try:
        django.setup()
    except ImproperlyConfigured as problem:
        sys.exit(f"Error: {problem}")
    except OSError as problem:
        sys.exit(
            f"Error: {problem.filename}: {problem.strerror}. The data directory and its files "
            "must belong to the account that runs Jobdeck."
        )
    finally:
        gc.freeze()
        gc.set_threshold(10_000)  # at the usual 700, it would look several times in each request
        gc.enable()


def manage(argv: Sequence[str]) -> None:
    set_up_django()
    execute_from_command_line(list(argv))


def migrate() -> None:
    """Processes that start together take turns."""
    with _database_lock() if settings.SITE else FileLock(settings.DATA_DIR / "migrate.lock"):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    connection.close()


def migrate_when_database_is_up() -> None:
    """For a site's processes, which may be started before their database, or during its restart."""
    said = ""
    while True:
        try:
            return migrate()
        except (Unreachable, OperationalError, InterfaceError) as problem:
            connection.close()
            if str(problem) != said:
                said = str(problem)
                print(f"{said}\nWaiting for the database.", file=sys.stderr, flush=True)
            time.sleep(1)


def reach_database() -> None:
    """Without the pool, which would hide the reason."""
    import psycopg  # slow to load, and only a site needs it

    try:
        psycopg.connect(**connection.get_connection_params(), connect_timeout=10).close()
    except psycopg.Error as problem:
        raise Unreachable(f"The database in DATABASE_URL cannot be used: {problem}") from None


@contextmanager
def _database_lock() -> Iterator[None]:
    reach_database()
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext('jobdeck migrations'))")
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock_all()")
