"""Goes through more rows than should be held at once."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db import connection
from django.db.models import QuerySet

Row = TypeVar("Row")


def all_of(rows: "QuerySet[Any, Row]", at_once: int = 2000) -> Iterator[Row]:
    if connection.vendor == "postgresql":
        # It plans a cursor as if a tenth would be read, and for that scans all of History.
        with connection.cursor() as cursor:
            cursor.execute("SET cursor_tuple_fraction = 1")
    return rows.iterator(at_once)
