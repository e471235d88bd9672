"""Django's PostgreSQL backend, changed so that many threads can share a few connections.

Django keeps a pooled connection until the request or task ends, although the thread may wait for a
cluster or a client meanwhile. Here a thread has one only while it has a transaction or a cursor
open. So whatever belongs to a session, such as a setting, a temporary table or an advisory lock,
must be made and used within one transaction or one `with connection.cursor()` block.
"""

import time
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db.backends import utils
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout

from jobs.background import limits

# Testing a connection costs as much as a query, so one that has just been in use is not tested.
TEST_AFTER_IDLE_SECONDS = 1
# While the database is up and the pool is merely busy, a thread waits this many of its timeouts.
TIMEOUTS_WHILE_BUSY = 6

_TIME_TYPE = psycopg.postgres.types["timestamptz"].oid
_TIME_LOADER = psycopg.adapters.get_loader(_TIME_TYPE, psycopg.pq.Format.TEXT)

_returned_at: WeakKeyDictionary[psycopg.Connection[Any], float] = WeakKeyDictionary()


class _Cursor(utils.CursorWrapper):
    def close(self) -> None:
        try:
            self.cursor.close()
        finally:
            self.db.forget_cursor(self.cursor)


class _DebugCursor(_Cursor, base.CursorDebugWrapper):
    pass


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._open_cursors: set[object] = set()
        self._is_connecting = False

    def connect(self) -> None:
        self._open_cursors.clear()
        self._is_connecting = True
        try:
            super().connect()
        finally:
            self._is_connecting = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        while not _works(connection := self._wait_for_connection(conn_params)):
            self.pool.putconn(connection)  # The pool replaces it.
        return connection

    def get_autocommit(self) -> bool:
        """Answer without taking a connection, which nothing would give back."""
        return self.connection is None or self.autocommit

    def create_cursor(self, name: str | None = None) -> Any:
        cursor = super().create_cursor(name)
        # Django's own reader of times is in Python, and takes longer than the rest of a row. The
        # session's zone is UTC, so psycopg's gives the same values.
        cursor.adapters.register_loader(_TIME_TYPE, _TIME_LOADER)
        return cursor

    def make_cursor(self, cursor: Any) -> _Cursor:
        self._open_cursors.add(cursor)
        return _Cursor(cursor, self)

    def make_debug_cursor(self, cursor: Any) -> _DebugCursor:
        self._open_cursors.add(cursor)
        return _DebugCursor(cursor, self)

    def forget_cursor(self, cursor: object) -> None:
        if cursor in self._open_cursors:
            self._open_cursors.remove(cursor)
            self._give_back_if_unused()

    def _set_autocommit(self, autocommit: bool) -> None:
        """Django calls this as a transaction ends, before the `on_commit` functions run."""
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        self._give_back_if_unused()

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        # PostgreSQL plans a cursor as if only a tenth of its rows would be read, and then chooses
        # to scan all of History.
        connection.execute("SET cursor_tuple_fraction = 1")
        super()._configure_connection(connection)  # type: ignore[misc]
        return True

    @limits.waiting_for_database()
    def _wait_for_connection(self, parameters: dict[str, Any]) -> Any:
        for _ in range(TIMEOUTS_WHILE_BUSY - 1):
            failures = self._failed_attempts()
            try:
                return super().get_new_connection(parameters)
            except PoolTimeout:
                if self._failed_attempts() > failures:
                    raise
        return super().get_new_connection(parameters)

    def _failed_attempts(self) -> int:
        return int(self.pool.get_stats().get("connections_errors", 0)) if self.pool else 0

    def _give_back_if_unused(self) -> None:
        if self._open_cursors or self._is_connecting or not self.pool:
            return
        if self.connection is not None and self.connection.autocommit:
            _returned_at[self.connection] = time.monotonic()
            self._close()  # type: ignore[attr-defined]


def _works(connection: psycopg.Connection[Any]) -> bool:
    if time.monotonic() - _returned_at.get(connection, 0) > TEST_AFTER_IDLE_SECONDS:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.OperationalError:
            return False
    return True
