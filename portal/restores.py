"""Notices that the database was restored from a backup, and keeps it from repeating the past.

A backup contains sessions and tokens that have since been ended, and requests that have since been
carried out. Nothing shows which those are, so none is honoured until its owner renews it.
"""

import logging

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection, transaction

from jobs.active.actions import operation_worker
from jobs.clusters.connecting import unfinished_writes
from jobs.composer.jobs import deletion
from jobs.composer.runs import submit_worker
from jobs.files.file_tasks import worker as file_task_worker
from portal.accounts import tokens
from portal.accounts.audit import audit_log
from portal.accounts.sign_in import confirmations
from portal.models import DatabaseIdentity
from scheduler import file_identity
from scheduler.runner.scheduling import ownership, restores
from scheduler.runner.storage.store import FILE_NAME, Store

logger = logging.getLogger(__name__)

CONSEQUENCES = (
    "Everyone is signed out, and each API token is paused until its owner resumes it. "
    "Submits, stops and deletions that were waiting are not carried out."
)
# These queries identify a PostgreSQL database. A dump is restored into new tables, perhaps on
# another server. Point-in-time recovery and the promotion of a standby begin a new timeline, whose
# number is the start of a WAL file's name.
TABLE_QUERY = "SELECT %s::regclass::oid, oid FROM pg_database WHERE datname = current_database()"
SERVER_QUERY = (
    "SELECT system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8) "
    "FROM pg_control_system()"
)
SERVER_PRIVILEGES_QUERY = (
    "SELECT bool_and(has_function_privilege(name, 'execute')) FROM unnest(ARRAY["
    "'pg_control_system()', 'pg_current_wal_lsn()', 'pg_walfile_name(pg_lsn)']) AS name"
)


@transaction.atomic
def detect() -> None:
    """Make the database safe if it is a restored copy. One with no identity yet is trusted."""
    stored, _ = DatabaseIdentity.objects.get_or_create(pk=1)
    if connection.vendor == "postgresql":
        present = _identity_in_postgresql()
        is_same = stored.value == present
    else:
        present = file_identity.identity_of(str(connection.settings_dict["NAME"]))
        is_same = bool(stored.value) and file_identity.is_same_file(stored.value, present)
    if is_same:
        return
    # If several processes notice the restore together, only one of them changes the row.
    row = DatabaseIdentity.objects.filter(pk=1, value=stored.value)
    if row.update(value=present) and stored.value:
        _make_safe()
        logger.warning("The database is a restored copy. %s", CONSEQUENCES)


def declare() -> str:
    """Make the data safe after a restore that cannot be detected, and return a report."""
    for file in settings.DATA_DIR.glob(f"queues/*/{FILE_NAME}"):
        store = Store(str(file.parent))
        with store.transaction():
            ownership.take_over(store)
            restores.handle_restore(store, is_known=True)
    _make_safe()
    if settings.SITE:
        return CONSEQUENCES
    return f"{CONSEQUENCES}\nJobs that wait in the built-in queue of {settings.DATA_DIR} are held."


@transaction.atomic
def _make_safe() -> None:
    """End all sessions, pause all tokens, and cancel the work that the backup had waiting."""
    Session.objects.all().delete()
    tokens.pause_after_restore()
    confirmations.forget_after_restore()
    deletion.cancel_after_restore()
    submit_worker.withdraw_after_restore()
    operation_worker.cancel_after_restore()
    file_task_worker.cancel_after_restore()
    unfinished_writes.forget_job_directories_after_restore()
    # Otherwise a later request for the same work would settle the old event.
    audit_log.settle_finished_work()
    audit_log.record(None, "", "Restore", CONSEQUENCES)


def _identity_in_postgresql() -> str:
    with connection.cursor() as cursor:
        parts = cursor.execute(TABLE_QUERY, [DatabaseIdentity._meta.db_table]).fetchone()
        # A hosted server may forbid these functions.
        if cursor.execute(SERVER_PRIVILEGES_QUERY).fetchone()[0]:
            parts += cursor.execute(SERVER_QUERY).fetchone()
    return " ".join(map(str, parts))
