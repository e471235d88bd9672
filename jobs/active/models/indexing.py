"""What the entries' indexes are made of, and what decides which of them a query uses.

Migrations name these classes, so changing the SQL of one needs a migration of its indexes.
"""

from typing import Any

from django.db.models import BooleanField, FloatField, Func, Index, Q, TextField

# PostgreSQL refuses a row whose index entry exceeds 2,704 bytes, and a character takes up to four.
INDEXED_CHARACTERS = 400
# This stands for an unknown number, and is larger than any real one.
UNKNOWN = 1e30


class Beginning(Func):
    """As much of a text as is sure to fit into an index."""

    template = f"SUBSTR(%(expressions)s, 1, {INDEXED_CHARACTERS})"
    output_field = TextField()


class OrUnknown(Func):
    """A number, or `UNKNOWN` in place of null, which each database would sort differently."""

    template = f"COALESCE(%(expressions)s, {UNKNOWN})"
    output_field = FloatField()


class SecondsSince(Func):
    """The seconds by which the first time is later than the second.

    On SQLite it is exact to a millisecond. Django would call Python there for every row.
    """

    arity = 2
    template = "date_part('epoch', %(expressions)s)"
    arg_joiner = " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        template = "(round((julianday(%(expressions)s)) * 86400000) / 1000)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")


class IndexOfPart(Index):
    """A partial index whose first field is the one that its condition fixes.

    SQLite chooses it only for that field. PostgreSQL gets it without the field, since it never
    searches for what the condition implies, and so would read the whole index.
    """

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        is_postgresql = schema_editor.connection.vendor == "postgresql"
        fields = self.expressions[1:] if is_postgresql else self.expressions
        index = Index(*fields, name=self.name, condition=self.condition)
        return index.create_sql(model, schema_editor, using, **options)


class _Unindexed(Func):
    template = "%(expressions)s"
    output_field = BooleanField()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        return self.as_sql(compiler, connection, template="+(%(expressions)s)")


def unindexed(condition: Q) -> Q:
    """Return the same condition, but one for which SQLite chooses no index.

    Having no statistics, it would take any index that has an equal value over a better one.
    """
    return Q(_Unindexed(condition))
