"""Builds the SQL of a frequent query only once.

Django takes about a millisecond to build and compile a queryset, which is many times what the
database takes to answer a simple one. That adds up in the queries that every tick, poll or page
repeats. Other queries should stay plain querysets.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, Q, QuerySet

P = ParamSpec("P")
Row = TypeVar("Row")

# Django leaves out a condition on a number that its column cannot hold, so the SQL would differ.
USUAL_NUMBERS = range(2**31)
MAX_SHAPES = 200


class _Compiled(NamedTuple):
    queryset: QuerySet[Any, Any]
    compiler: Any
    sql: str
    parameters: Sequence[object]
    # For each parameter that comes from an argument, this has the argument's position.
    sources: dict[int, int]


class Prepared(Generic[P, Row]):
    """Decorates a function that returns a queryset, so that calling it returns a list of the rows.

    The function is run once, with stand-ins for its arguments. So it may depend on nothing else
    that changes, such as the time, and may use its arguments only as they are, in exact lookups and
    comparisons. They must be strings, integers or datetimes, and be passed by position.
    """

    def __init__(self, build: Callable[P, QuerySet[Any, Row]]) -> None:
        self.queryset = build
        self._compiled: dict[tuple[object, ...], _Compiled] = {}

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> list[Row]:
        if keywords or not all(map(_is_usual, arguments)):
            return list(self.queryset(*arguments, **keywords))
        database = connections[DEFAULT_DB_ALIAS]
        key = (database.vendor, *map(type, arguments))
        if key not in self._compiled:
            self._compiled[key] = _compile(self.queryset, arguments)
        compiled = self._compiled[key]

        parameters = list(compiled.parameters)
        for position, source in compiled.sources.items():
            parameters[position] = _as_parameter(arguments[source])
        # Django still runs the query and makes the rows. Each thread has its own connection.
        compiler = copy(compiled.compiler)
        compiler.connection = database
        compiler.as_sql = lambda: (compiled.sql, tuple(parameters))
        queryset: Any = compiled.queryset.all()
        queryset.query.get_compiler = lambda *_, **__: compiler
        return list(queryset)


class PreparedWhere(Generic[Row]):
    """Does as `Prepared` for a function of a condition, which may differ from user to user.

    Conditions share their SQL if they differ only in the strings that they compare fields with.
    """

    def __init__(self, build: Callable[[Q], QuerySet[Any, Row]]) -> None:
        self._build = build
        self._for_shape = lru_cache(MAX_SHAPES)(self._prepare)

    def __call__(self, condition: Q) -> list[Row]:
        strings: list[str] = []

        def take_out(string: str) -> str:
            strings.append(string)
            return ""

        return self._for_shape(_with_strings(condition, take_out))(*strings)

    def _prepare(self, shape: Q) -> Callable[..., list[Row]]:
        def build(*strings: str) -> QuerySet[Any, Row]:
            remaining = iter(strings)
            return self._build(_with_strings(shape, lambda _: next(remaining)))

        # Django leaves out all that an empty list rules out, so the SQL would lack some strings.
        if any(part in ([], ()) for _, part in _comparisons(shape)):
            return lambda *strings: list(build(*strings))
        return Prepared(build)


def _with_strings(condition: Q, replace: Callable[[str], str]) -> Q:
    """Return the condition with another string for each that a field is to equal or be among."""

    def converted(part: Any) -> Any:
        match part:
            case Q():
                return _with_strings(part, replace)
            case (str(field), str(value)) if "__" not in field:
                return field, replace(value)
            case (str(lookup), [str(), *_] as values) if lookup.endswith("__in"):
                return lookup, [replace(each) for each in values]
        return part

    parts = list(map(converted, condition.children))
    return Q.create(parts, condition.connector, condition.negated)


def _comparisons(condition: Q) -> Iterator[tuple[str, object]]:
    for part in condition.children:
        if isinstance(part, Q):
            yield from _comparisons(part)
        elif isinstance(part, tuple):
            yield part


def prefetch(owner: Model, relation: str, rows_of: Callable[[int], list[Any]]) -> None:
    """Do as `prefetch_related_objects` does for one object, with a prepared query for its rows."""
    prefetched = getattr(owner, "_prefetched_objects_cache", {})
    if relation not in prefetched:
        related = getattr(owner, relation).all()
        related._result_cache = rows_of(owner.pk)
        owner._prefetched_objects_cache = prefetched | {relation: related}  # type: ignore[attr-defined]


def _is_usual(argument: object) -> bool:
    if type(argument) is int:
        return argument in USUAL_NUMBERS
    return type(argument) is str or isinstance(argument, datetime)


def _compile(build: Callable[..., QuerySet[Any, Any]], arguments: Sequence[object]) -> _Compiled:
    stand_ins = [_stand_in(argument, position) for position, argument in enumerate(arguments)]
    queryset = build(*stand_ins)
    compiler = queryset.all().query.get_compiler(DEFAULT_DB_ALIAS)
    sql, parameters = compiler.as_sql()
    marks = list(map(_as_parameter, stand_ins))
    sources = {place: marks.index(each) for place, each in enumerate(parameters) if each in marks}
    if len(set(sources.values())) < len(arguments):
        raise TypeError(f"{build.__name__} must use each of its arguments as it is.")
    return _Compiled(queryset, compiler, sql, parameters, sources)


def _stand_in(argument: object, position: int) -> object:
    """Return a value of the argument's type that no query would have of its own."""
    if isinstance(argument, datetime):
        return datetime(9000, 1, 1, microsecond=position + 1, tzinfo=UTC)
    return f"argument {position}" if isinstance(argument, str) else 1_987_654_321 + position


def _as_parameter(value: object) -> object:
    if isinstance(value, datetime):
        return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
    return value
