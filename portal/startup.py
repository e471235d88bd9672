"""The first steps of every Jobdeck process: setting Django up and migrating the database."""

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

from portal.settings import site
from scheduler.model.errors import Unreachable

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # These are from glibc's malloc.h.


def set_up_django() -> None:
    """Load the settings, or exit with what is wrong with them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings.django_settings"
    # With several malloc arenas, each thread that has once polled a long queue would keep that
    # memory to itself.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        # A long listing's arrays are then given back once freed, and a download's buffers are not.
        mallopt(M_MMAP_THRESHOLD, 2 * 1024**2)
        mallopt(M_TRIM_THRESHOLD, 16 * 1024**2)
    # Imported objects are never freed, so collecting garbage would only slow the start.
    gc.disable()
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
        # At the usual 700, the collector would run several times in each request.
        gc.set_threshold(10_000)
        gc.enable()


def manage(argv: Sequence[str]) -> None:
    set_up_django()
    execute_from_command_line(list(argv))


def migrate() -> None:
    """Migrate the database and notice a restore. Processes that start together do so one by one."""
    # These imports need Django to be set up.
    from jobs.active.lists import text_index
    from jobs.centre import config
    from portal import restores

    with _database_lock() if settings.SITE else FileLock(settings.DATA_DIR / "migrate.lock"):
        if _lacks_migrations():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        text_index.create_if_missing()
        restores.detect()
    connection.close()
    config.current()  # A broken edit may come before this process's first request.


def _lacks_migrations() -> bool:
    """Tell whether there is any to apply. Django's command would build every model to find none."""
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    executor.loader.check_consistent_history(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate_when_database_is_up() -> None:
    """Wait for a site's database and then migrate it, since it may start later or be restarting."""
    last_message = ""
    while True:
        try:
            return migrate()
        except (Unreachable, OperationalError, InterfaceError) as problem:
            connection.close()
            if str(problem) != last_message:
                last_message = str(problem)
                print(f"{last_message}\nWaiting for the database.", file=sys.stderr, flush=True)
            time.sleep(1)


def check_database() -> None:
    """Raise `Unreachable` unless a site's database can be reached and is protected.

    This connects without the pool, which would hide the reason for a failure.
    """
    import psycopg  # This import is slow, and only a site needs it.

    parameters = connection.get_connection_params()
    try:
        with psycopg.connect(**parameters, connect_timeout=10) as direct:
            address, used_password = direct.info.hostaddr, direct.pgconn.used_password
    except psycopg.Error as problem:
        raise Unreachable(f"The database in DATABASE_URL cannot be used: {problem}") from None
    is_local = not address or site.is_loopback(address)  # A Unix socket has no address.
    if not (is_local or used_password or parameters.keys() & {"sslcert", "krbsrvname"}):
        raise Unreachable(
            f"PostgreSQL at {address} asks for no password, so whoever reaches it could act as any "
            "user. Change trust to scram-sha-256 in its pg_hba.conf, and put the password in "
            "DATABASE_URL."
        )


@contextmanager
def _database_lock() -> Iterator[None]:
    check_database()
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext('jobdeck migrations'))")
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock_all()")
