"""The index of the text that a search of History looks in: FTS5 on SQLite, pg_trgm on PostgreSQL.

It holds the trigrams, or runs of three characters, of each ended entry. It only narrows down the
entries that a search tests, so a database that cannot have it finds the same jobs more slowly.
That is why it is made when Jobdeck starts, and not by a migration.
"""

import logging
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing

from django.db import DatabaseError, connection, transaction
from django.db.models.expressions import RawSQL

logger = logging.getLogger(__name__)

NAME = "history_text"
# Looking up more entries than this takes longer than reading those of a busy user.
MAX_CANDIDATES = 50_000
_ON_POSTGRESQL = [
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    # Each search reads all new entries until they are merged in, which by default is at 4 MB.
    f"CREATE INDEX {NAME} ON active_queueentry USING gin (search_text gin_trgm_ops) "
    "WITH (gin_pending_list_limit = 512) WHERE NOT is_active",
]
_TABLE = (
    f"CREATE VIRTUAL TABLE {NAME} USING "
    "fts5(text, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')"
)
_ADD = f"INSERT INTO {NAME} (rowid, text) SELECT new.key, new.search_text"
_REMOVE = f"INSERT INTO {NAME} ({NAME}, rowid, text) SELECT 'delete', old.key, old.search_text"
_TRIGGERS = {
    f"{NAME}_insert": f"AFTER INSERT ON active_queueentry WHEN NOT new.is_active BEGIN {_ADD}; END",
    f"{NAME}_delete": (
        f"AFTER DELETE ON active_queueentry WHEN NOT old.is_active BEGIN {_REMOVE}; END"
    ),
    f"{NAME}_update": (
        "AFTER UPDATE OF is_active, search_text ON active_queueentry "
        "WHEN old.is_active != new.is_active "
        "OR NOT new.is_active AND old.search_text != new.search_text "
        f"BEGIN {_REMOVE} WHERE NOT old.is_active; {_ADD} WHERE NOT new.is_active; END"
    ),
}
_DROP_TRIGGERS = [f"DROP TRIGGER IF EXISTS {name}" for name in _TRIGGERS]
_ON_SQLITE = [
    *_DROP_TRIGGERS,
    f"DROP TABLE IF EXISTS {NAME}",
    _TABLE,
    f"{_ADD} FROM active_queueentry AS new WHERE NOT is_active ORDER BY key",
    *(f"CREATE TRIGGER {name} {rest}" for name, rest in _TRIGGERS.items()),
]


def create_if_missing() -> None:
    """Make the index unless it is there, or log why it cannot be made."""
    is_sqlite = connection.vendor == "sqlite"
    if is_sqlite and not _sqlite_has_trigrams():
        # Another Python may have made the triggers, and here they would fail every write.
        _execute(_DROP_TRIGGERS)
        logger.warning("Searches of History have no index, as this Python's SQLite lacks FTS5.")
    elif not exists():
        try:
            with transaction.atomic():
                _execute(_ON_SQLITE if is_sqlite else _ON_POSTGRESQL)
        except DatabaseError as problem:
            logger.warning("Searches of History have no index, and are slower: %s", problem)


def exists() -> bool:
    """Tell whether the index is there and is kept up to date.

    On SQLite, a migration that remakes the entries' table drops the triggers that do so.
    """
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT to_regclass(%s) IS NOT NULL", [NAME])
            return bool(cursor.fetchone()[0])
        cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        return {name for (name,) in cursor.fetchall()} >= _TRIGGERS.keys()


def candidates(words: Iterable[str], at_most: int | None = None) -> RawSQL | None:
    """Return a subquery for the keys of the ended entries that may contain all the words.

    Return None if the index cannot tell, or finds more than `at_most` or `MAX_CANDIDATES`.
    PostgreSQL needs no subquery, as it chooses its index by itself.
    """
    # An array's id, such as 9[].head, is in the text of its task 9[3].head only in pieces.
    pieces = [piece for word in words for piece in re.split(r"[][.]", word)]
    trigrams = {piece[at : at + 3] for piece in pieces for at in range(len(piece) - 2)}
    if not (trigrams and connection.vendor == "sqlite" and exists()):
        return None
    query = " ".join('"{}"'.format(each.replace('"', '""')) for each in sorted(trigrams))
    sql = f"SELECT rowid FROM {NAME} WHERE {NAME} MATCH %s"
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} LIMIT 1 OFFSET %s", [query, at_most or MAX_CANDIDATES])
        return None if cursor.fetchone() else RawSQL(sql, [query])


def _sqlite_has_trigrams() -> bool:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(_TABLE)
        except sqlite3.OperationalError:
            return False
    return True


def _execute(statements: Iterable[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
