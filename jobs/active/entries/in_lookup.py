"""Passes a long list to an `__in` lookup as a single parameter.

Django takes several times longer to prepare each value of a list than the database takes to find
its row.
"""

import json
from collections.abc import Iterable

from django.db import connection
from django.db.models.expressions import RawSQL


def of_texts(values: Iterable[str]) -> RawSQL:
    return _subquery(list(values), "text")


def of_keys(values: Iterable[int]) -> RawSQL:
    return _subquery(list(values), "bigint")


def _subquery(values: list[str] | list[int], kind: str) -> RawSQL:
    if connection.vendor == "postgresql":
        return RawSQL(f"SELECT unnest(%s::{kind}[])", [values])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(values)])
