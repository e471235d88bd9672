"""The parameters and the response of a paged list in the API."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from ninja import Field, Schema

Item = TypeVar("Item")


class Window(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class Items(Schema, Generic[Item]):
    items: list[Item]
    count: int


def items(
    rows: Sequence[Any] | QuerySet[Any],
    window: Window,
    describe: Callable[[Any], Any] = lambda row: row,
    count: int | None = None,
) -> dict[str, Any]:
    """Return the window's rows, each converted by `describe`, and the count of all rows.

    The rows are counted unless the caller knows their `count`.
    """
    if count is None:
        count = rows.count() if isinstance(rows, QuerySet) else len(rows)
    shown = rows[window.offset : window.offset + window.limit]
    return {"items": [describe(row) for row in shown], "count": count}
