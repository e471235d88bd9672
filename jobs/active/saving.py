"""Writes many entries at once. `bulk_create` takes four times as long, most of it in Python."""

import json
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import DateTimeField, JSONField

from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches

_FIELDS = [field for field in QueueEntry._meta.fields if not field.primary_key]
_COLUMNS = [f'"{field.column}"' for field in _FIELDS]
_OVERWRITE = ", ".join(f"{each} = excluded.{each}" for each in _COLUMNS if each != '"was_stopped"')
_TIMES = [at for at, field in enumerate(_FIELDS) if isinstance(field, DateTimeField)]
_JSON = [at for at, field in enumerate(_FIELDS) if isinstance(field, JSONField)]
_values_of = attrgetter(*(field.attname for field in _FIELDS))


def save(rows: Sequence[QueueEntry]) -> None:
    """Add the rows and give them keys, or write over those with their keys."""
    old, new = [row for row in rows if row.pk], [row for row in rows if not row.pk]
    for some in in_batches(old):
        values = [[row.key, *_prepared(row)] for row in some]
        _insert(['"key"', *_COLUMNS], values, f'ON CONFLICT ("key") DO UPDATE SET {_OVERWRITE}')
    for some in in_batches(new):
        # Keys are given out in the rows' order, but may be returned in any.
        keys = sorted(_insert(_COLUMNS, [_prepared(row) for row in some]))
        for row, key in zip(some, keys, strict=True):
            row.key = key


def _prepared(row: QueueEntry) -> list[Any]:
    values = list(_values_of(row))
    for at in _TIMES:
        values[at] = values[at] and connection.ops.adapt_datetimefield_value(values[at])
    for at in _JSON:
        values[at] = json.dumps(values[at])
    return values


def _insert(columns: Sequence[str], rows: Sequence[Sequence[Any]], clause: str = "") -> list[int]:
    places = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
    table = QueueEntry._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f'INSERT INTO {table} ({", ".join(columns)}) VALUES {places} {clause} RETURNING "key"',
            [value for row in rows for value in row],
        )
        return [key for (key,) in cursor.fetchall()]
