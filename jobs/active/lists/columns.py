"""The columns of the Active Jobs and History tables, and what each is sorted by.

To add a column, add it to `COLUMNS`, and add its cell in the same position to
templates/active/lists/row.html. If the cell shows a field that is not yet in `ROW_FIELDS`, add the
field there too. The column's name becomes a value of the `sort` parameter, also in the API. A
column of History also needs an index, in `jobs.active.models.history_order`.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import DurationField, Expression, ExpressionWrapper, F, IntegerField
from django.db.models.functions import Lower

from jobs.active.models import ENDED_OR_NOTICED_AT
from jobs.active.models.history_order import RUN_SECONDS, WAIT_SECONDS

# SQLite multiplies a duration only by a plain integer.
_SECONDS = ExpressionWrapper(F("suspended_seconds"), IntegerField())
_SUSPENDED = ExpressionWrapper(_SECONDS * timedelta(seconds=1), DurationField())


@dataclass(frozen=True)
class Column:
    title: str
    sort_keys: list[F | Expression]
    in_active_jobs: bool = True
    in_history: bool = True
    # Rows whose value is unknown are sorted last. Asking for that in every sort would keep
    # PostgreSQL from using its indexes.
    may_be_unknown: bool = False
    # The column's value falls as its sort key rises, so the sort's direction is turned round.
    is_reversed: bool = False


COLUMNS = {
    "id": Column("Id", [F("number"), F("task_number")]),
    "name": Column("Name", [Lower("name")]),
    "user": Column("User", [F("user")]),
    "account": Column("Account", [F("account")]),
    "queue": Column("Queue", [F("queue")]),
    "state": Column("State", [F("state")]),
    "time": Column(
        "Time used",
        [F("started_at") + _SUSPENDED],
        in_history=False,
        may_be_unknown=True,
        is_reversed=True,  # The later a job started, the less time it has used.
    ),
    "ended": Column("Ended", [ENDED_OR_NOTICED_AT], in_active_jobs=False),
    "wait": Column("Waited", [WAIT_SECONDS], in_active_jobs=False, may_be_unknown=True),
    "run-time": Column("Ran", [RUN_SECONDS], in_active_jobs=False, may_be_unknown=True),
    "efficiency": Column("CPU", [F("efficiency")], in_active_jobs=False, may_be_unknown=True),
    "nodes": Column("Nodes", [F("node_count")], in_history=False, may_be_unknown=True),
    "cluster": Column("Cluster", [F("cluster")]),
}

# The fields of `QueueEntry` that a row's template may use. Rendered rows are cached by these
# values, and the template is given no others.
ROW_FIELDS = [
    *("key", "cluster", "scheduler_id", "submission_id", "name", "user", "account", "queue"),
    *("state", "reason", "cause", "exit_code", "signal", "is_range", "is_batch", "task_count"),
    *("submitted_at", "started_at", "ended_at", "time_limit_seconds", "node_count", "efficiency"),
    *("suspended_at", "suspended_seconds"),
]


@dataclass(frozen=True)
class Heading:
    """A column's heading, which shows how the table is sorted and links to the next sort."""

    name: str
    title: str
    direction: str  # "ascending" or "descending", or empty if the table is sorted by another column
    next_sort: str


def headings(sort: str, *, active: bool) -> list[Heading]:
    """Return the headings of Active Jobs if `active` is true, and otherwise those of History."""
    return [
        Heading(
            name,
            column.title,
            direction={name: "ascending", f"-{name}": "descending"}.get(sort, ""),
            next_sort=f"-{name}" if sort == name else name,
        )
        for name, column in COLUMNS.items()
        if (column.in_active_jobs if active else column.in_history)
    ]
