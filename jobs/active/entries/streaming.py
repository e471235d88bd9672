"""Iterates over querysets that are too large to be held in memory at once."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db import connection
from django.db.models import QuerySet

Row = TypeVar("Row")


def iterate(rows: "QuerySet[Any, Row]", chunk_size: int = 2000) -> Iterator[Row]:
    """Iterate over the rows, fetching `chunk_size` of them at a time."""
    if connection.vendor == "postgresql":
        # PostgreSQL plans a cursor as if only a tenth of its rows would be read, and then chooses
        # to scan all of History.
        with connection.cursor() as cursor:
            cursor.execute("SET cursor_tuple_fraction = 1")
    return rows.iterator(chunk_size)
