"""Writes many entries at once, in raw SQL.

Django's `bulk_create` takes four times as long, and spends most of that time in Python.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models import BooleanField, DateTimeField, JSONField

from jobs.active.models import QueueEntry
from scheduler.chunks import in_chunks

ANALYZE_THRESHOLD = 5000
ROWS_PER_STATEMENT = 50
_TABLE = QueueEntry._meta.db_table
_FIELDS = QueueEntry._meta.fields
_NAMES = [field.attname for field in _FIELDS]
_COLUMNS = ", ".join(f'"{name}"' for name in _NAMES)
_OVERWRITE = "SET " + ", ".join(
    f'"{name}" = excluded."{name}"' for name in _NAMES if name not in ("key", "was_stopped")
)
_values_of = attrgetter(*_NAMES)


def save(rows: Sequence[QueueEntry]) -> None:
    """Insert the rows that have no key and give them one, and overwrite those that have a key."""
    if not rows:
        return
    old, new = [row for row in rows if row.key], [row for row in rows if not row.key]
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            _overwrite_in_postgresql(cursor, old)
            _add_to_postgresql(cursor, new)
        else:
            _save_in_sqlite(cursor, old, new)


def analyze_if_many(count: int) -> None:
    """Update PostgreSQL's statistics if many entries were added.

    Until it learns that a queue has grown, it sorts the whole queue for every page.
    """
    if count >= ANALYZE_THRESHOLD and connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {_TABLE}")


def _overwrite_in_postgresql(cursor: CursorWrapper, rows: Sequence[QueueEntry]) -> None:
    """Send the rows as one JSON parameter, as psycopg is slow to fill thousands of placeholders."""
    if rows:
        named = [dict(zip(_NAMES, _values_of(row), strict=True)) for row in rows]
        source = f"SELECT {_COLUMNS} FROM json_populate_recordset(NULL::{_TABLE}, %s)"
        cursor.execute(_upsert(source), [json.dumps(named, default=datetime.isoformat)])


def _add_to_postgresql(cursor: CursorWrapper, rows: Sequence[QueueEntry]) -> None:
    if not rows:
        return
    sequence = f"(SELECT pg_get_serial_sequence('{_TABLE}', 'key')::regclass)"
    cursor.execute(f"SELECT nextval({sequence}) FROM generate_series(1, %s)", [len(rows)])
    for row, (key,) in zip(rows, cursor.fetchall(), strict=True):
        row.key = key
    statement = f"COPY {_TABLE} ({_COLUMNS}) FROM STDIN"
    with connection.wrap_database_errors, cursor.copy(statement) as copy:
        for values in _as_parameters(rows):
            copy.write_row(values)


def _save_in_sqlite(
    cursor: CursorWrapper, old: Sequence[QueueEntry], new: Sequence[QueueEntry]
) -> None:
    """Write several rows with each statement, as the table's triggers make a statement costly."""
    one_row = f"({', '.join(['%s'] * len(_NAMES))})"
    groups = in_chunks(_as_parameters([*old, *new]), ROWS_PER_STATEMENT)
    for size, of_that_size in groupby(groups, len):
        statement = _upsert("VALUES " + ", ".join([one_row] * size))
        cursor.executemany(statement, [list(chain(*rows)) for rows in of_that_size])
    if new:
        # Nobody else writes during a transaction, so the new keys follow each other.
        (last,) = cursor.execute("SELECT last_insert_rowid()").fetchone()
        for key, row in enumerate(new, last - len(new) + 1):
            row.key = key


def _upsert(source: str) -> str:
    return f'INSERT INTO {_TABLE} ({_COLUMNS}) {source} ON CONFLICT ("key") DO UPDATE {_OVERWRITE}'


def _as_parameters(rows: Sequence[QueueEntry]) -> list[tuple[Any, ...]]:
    """Return the values of each row as the database takes them."""
    # Most of the times in a column are the same, and most lists and dictionaries are empty.
    as_time = cache(connection.ops.adapt_datetimefield_value)
    columns: list[Iterable[Any]] = list(zip(*map(_values_of, rows), strict=True))
    for at, field in enumerate(_FIELDS):
        if isinstance(field, DateTimeField):
            columns[at] = map(as_time, columns[at])
        elif isinstance(field, BooleanField):
            columns[at] = map(int, columns[at])  # SQLite's driver is slow to convert them.
        elif isinstance(field, JSONField):
            columns[at] = [json.dumps(each) if each else str(each) for each in columns[at]]
    return list(zip(*columns, strict=True))
