"""Iterates over querysets that are too large to be held in memory at once."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import QuerySet

Row = TypeVar("Row")


def iterate(rows: "QuerySet[Any, Row]", chunk_size: int = 2000) -> Iterator[Row]:
    """Iterate over the rows, fetching `chunk_size` of them at a time."""
    return rows.iterator(chunk_size)
