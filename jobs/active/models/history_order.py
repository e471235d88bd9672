"""The indexes that hold History in the order of each of its columns."""

from django.db.models import Expression, F, Index, Q
from django.db.models.functions import Lower

from jobs.active.models.indexing import Beginning, OrUnknown, SecondsSince

WAIT_SECONDS = SecondsSince("started_at", "submitted_at")
RUN_SECONDS = SecondsSince("ended_at", "started_at") - F("suspended_seconds")

# What each index is sorted by, under the name of its column in `jobs.active.lists.columns`. The
# default order, by the time of the end, has indexes that other queries use too.
ORDERS: dict[str, list[F | Expression]] = {
    "id": [F("number"), F("task_number")],
    "name": [Beginning(Lower("name"))],
    "user": [F("user")],
    "account": [Beginning("account")],
    "queue": [Beginning("queue")],
    "state": [F("state")],
    "wait": [OrUnknown(WAIT_SECONDS)],
    "run-time": [OrUnknown(RUN_SECONDS)],
    "efficiency": [OrUnknown("efficiency")],
    "cluster": [F("cluster")],
}
# Every entry meets the second condition. A database uses these indexes only for a query that states
# it, and so never goes through all of History in order to find a few rows.
INDEXED = Q(is_active=False, task_number__gte=0)


def indexes() -> list[Index]:
    return [
        Index(
            *dict.fromkeys([*keys, F("key"), *map(F, _tested_fields(keys[0]))]),
            condition=INDEXED,
            name=f"history_by_{column.replace('-', '_')}",
        )
        for column, keys in ORDERS.items()
    ]


def _tested_fields(key: F | Expression) -> list[str]:
    """Return the fields by which a query passes over entries without reading them."""
    # A value may be unknown for all jobs of a state or a cluster, which then follow all others.
    return ["user", "batch", *(["state", "cluster"] if isinstance(key, OrUnknown) else [])]
