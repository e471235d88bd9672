"""Keeps the portal usable when the disk that holds its own data is full.

Deleting a job first needs a little space in the database, and a personal portal's database is often
on the very disk that the job has filled. Some space is therefore reserved in a file, and released a
step at a time.
"""

import errno
import logging
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings

RESERVE_NAME = "reserve"
RESERVE_BYTES = 8 * 1024**2
STEP_BYTES = 512 * 1024
POSTGRESQL_DISK_FULL = "53100"
LOGGED_EVERY_SECONDS = 60

# For a moment, a test file takes all the space that is left. None is therefore written while a
# deletion relies on released space. A personal portal is one process, so a lock is enough.
_lock = threading.RLock()
_deletions_using_reserve = 0


def message() -> str:
    if settings.SITE:
        return (
            "The disk of the portal's database is full, so nothing can be recorded. "
            "Tell those who run the portal. Jobs that are queued or running go on."
        )
    return (
        f"The disk or your quota is full at {settings.DATA_DIR}, so Jobdeck cannot record "
        "anything. Delete some jobs or files. Jobs that are queued or running go on."
    )


def is_cause_of(failure: BaseException | None) -> bool:
    """Return whether the failure, or one that led to it, is the database running out of space."""
    while failure:
        if getattr(failure, "sqlstate", None) == POSTGRESQL_DISK_FULL:
            return True
        code = getattr(failure, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            return True
        # SQLite reports a full quota, or no space for its index, as a general I/O error.
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
            return not has_space(STEP_BYTES)
        failure = failure.__cause__ or failure.__context__
    return False


def has_space(size: int) -> bool:
    """Return whether a test file of `size` bytes can be written, since a quota may forbid it."""
    with _lock:
        if _deletions_using_reserve:
            return False
        try:
            with tempfile.TemporaryFile(dir=settings.DATA_DIR) as probe:
                # The bytes are random, because a file system may compress zeros away.
                probe.write(os.urandom(size))
        except OSError as problem:
            return problem.errno not in (errno.ENOSPC, errno.EDQUOT)
        return True


def keep_reserve() -> None:
    """Grow a personal portal's reserve file back to its full size, unless space is still short."""
    missing = RESERVE_BYTES - _reserved_bytes()
    if not settings.SITE and missing > 0 and has_space(missing + 4 * STEP_BYTES):
        file = settings.DATA_DIR / RESERVE_NAME
        with suppress(OSError):
            file.touch(mode=0o600)
            with file.open("ab") as reserve:
                reserve.write(os.urandom(missing))


def release_reserve() -> bool:
    """Tell whether the disk is full. If so, release enough space for a deletion or for starting."""
    if not (size := _reserved_bytes()) or has_space(STEP_BYTES):
        return False
    with suppress(OSError):
        os.truncate(settings.DATA_DIR / RESERVE_NAME, max(size - STEP_BYTES, 0))
    return True


@contextmanager
def space_for_deletion() -> Iterator[None]:
    """Release space if the disk is full, and keep test files out of it until the block ends."""
    global _deletions_using_reserve
    with _lock:
        was_full = release_reserve()
        _deletions_using_reserve += was_full
    try:
        yield
    finally:
        with _lock:
            _deletions_using_reserve -= was_full


def _reserved_bytes() -> int:
    try:
        return (settings.DATA_DIR / RESERVE_NAME).stat().st_size
    except OSError:
        return 0


class FullDiskLogFilter(logging.Filter):
    """Replaces the tracebacks of a full disk, several a second, with one line a minute."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and is_cause_of(record.exc_info[1])):
            return True
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + LOGGED_EVERY_SECONDS
        record.msg, record.args, record.exc_info = message(), (), None
        return True
