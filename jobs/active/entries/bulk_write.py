"""Writes many entries at once, in raw SQL.

Django's `bulk_create` takes four times as long, and spends most of that time in Python.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import DateTimeField, Field, JSONField

from jobs.active.models import QueueEntry
from scheduler.chunks import in_chunks

Fields = Sequence["Field[Any, Any]"]

ANALYZE_THRESHOLD = 5000
_TABLE = QueueEntry._meta.db_table
_WITH_KEY = QueueEntry._meta.fields
_WITHOUT_KEY = [field for field in _WITH_KEY if not field.primary_key]
_OVERWRITE = ", ".join(
    f'"{field.column}" = excluded."{field.column}"'
    for field in _WITHOUT_KEY
    if field.name != "was_stopped"
)


def save(rows: Sequence[QueueEntry]) -> None:
    """Insert the rows that have no key and give them one, and overwrite those that have a key."""
    old, new = [row for row in rows if row.pk], [row for row in rows if not row.pk]
    for chunk in in_chunks(old):
        _insert(_WITH_KEY, chunk, f'ON CONFLICT ("key") DO UPDATE SET {_OVERWRITE}')
    for chunk in in_chunks(new):
        # The database assigns keys in the order of the rows, but may return them in any order.
        for row, key in zip(chunk, sorted(_insert(_WITHOUT_KEY, chunk)), strict=True):
            row.key = key


def analyze_if_many(count: int) -> None:
    """Update PostgreSQL's statistics if many entries were added.

    Until it learns that a queue has grown, it sorts the whole queue for every page.
    """
    if count >= ANALYZE_THRESHOLD and connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {_TABLE}")


def _insert(fields: Fields, rows: Sequence[QueueEntry], clause: str = "") -> list[int]:
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = list(map(attrgetter(*(field.attname for field in fields)), rows))
    if connection.vendor == "postgresql":
        source = f"SELECT {columns} FROM json_populate_recordset(NULL::{_TABLE}, %s)"
        parameters = [_as_json(fields, values)]
    else:
        source = "VALUES " + ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(rows))
        parameters = _as_parameters(fields, values)
    with connection.cursor() as cursor:
        statement = f'INSERT INTO {_TABLE} ({columns}) {source} {clause} RETURNING "key"'
        cursor.execute(statement, parameters)
        return [key for (key,) in cursor.fetchall()]


def _as_json(fields: Fields, rows: Sequence[Sequence[Any]]) -> str:
    """Return all the rows as a single JSON parameter, for PostgreSQL.

    psycopg takes longer to parse thousands of placeholders than PostgreSQL takes to store the rows.
    """
    names = [field.column for field in fields]
    named = [dict(zip(names, row, strict=True)) for row in rows]
    return json.dumps(named, default=datetime.isoformat)


def _as_parameters(fields: Fields, rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Return each value of each row as a parameter of its own, for SQLite."""
    values = [value for row in rows for value in row]
    for at, field in enumerate(fields):
        column = slice(at, None, len(fields))
        if isinstance(field, DateTimeField):
            values[column] = map(connection.ops.adapt_datetimefield_value, values[column])
        elif isinstance(field, JSONField):
            values[column] = map(json.dumps, values[column])
    return values
