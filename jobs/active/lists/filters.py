"""The filters and sort orders of Active Jobs and History, for pages and the API alike."""

from datetime import timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

from django.db.models import (
    DurationField,
    Expression,
    ExpressionWrapper,
    F,
    IntegerField,
    OrderBy,
    QuerySet,
)
from django.db.models.functions import Lower
from pydantic import BaseModel, Field

from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]

# SQLite multiplies a duration only by a plain integer.
_SECONDS = ExpressionWrapper(F("suspended_seconds"), IntegerField())
SUSPENDED = ExpressionWrapper(_SECONDS * timedelta(seconds=1), DurationField())
SORT_KEYS: dict[str, list[F | Expression]] = {
    "id": [F("number"), F("task_number")],
    "name": [Lower("name")],
    "user": [F("user")],
    "account": [F("account")],
    "queue": [F("queue")],
    "state": [F("state")],
    "time": [F("started_at") + SUSPENDED],
    "ended": [ENDED_OR_NOTICED_AT],
    "wait": [F("started_at") - F("submitted_at")],
    "run-time": [F("ended_at") - (F("started_at") + SUSPENDED)],
    "efficiency": [F("efficiency")],
    "nodes": [F("node_count")],
    "cluster": [F("cluster")],
}
# Unknown values come last. To ask that of every sort would keep PostgreSQL from its indexes.
MAY_BE_UNKNOWN = {"time", "nodes", "wait", "run-time", "efficiency"}


class Filters(BaseModel):
    scope: Literal["mine", "group", "all"] = "mine"
    group: Text = Field(default="", description="With scope=group: group:NAME or account:NAME")
    cluster: Text = ""
    state: State | Literal[""] = ""
    queue: Text = ""
    user: Text = ""
    account: Text = ""
    site: Text = ""
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")] = ""
    obstacle: Obstacle | Literal[""] = ""
    q: Text = Field(
        default="",
        description="Words in the id, name, user, account, nodes or site; or tasks, as in 14_[5-7]",
    )
    sort: str = Field(default="", pattern=f"^(-?({'|'.join(SORT_KEYS)}))?$")
    fold: bool = Field(
        default=False, description="One item for each array or batch, in place of its tasks"
    )

    @property
    def is_narrowed(self) -> bool:
        wide = {"scope", "sort", "group", "fold"}
        return bool(self.model_dump(exclude_defaults=True, exclude=wide))

    @property
    def as_query(self) -> str:
        """For an address that is to mean the same jobs and tasks as the list."""
        return urlencode(self.model_dump(exclude_defaults=True, exclude={"sort", "fold"}))

    def sorted(self, entries: QuerySet[QueueEntry], active: bool) -> QuerySet[QueueEntry]:
        sort = self.sort_or_default(active)
        name = sort.removeprefix("-")
        # The later a job started, the less time it has used.
        descending = sort.startswith("-") != (name == "time")
        nulls_last = True if name in MAY_BE_UNKNOWN else None
        order = [OrderBy(key, descending, nulls_last=nulls_last) for key in SORT_KEYS[name]]
        return entries.order_by(*order, "-key" if descending else "key")

    def sort_or_default(self, active: bool) -> str:
        return self.sort or ("-id" if active else "-ended")
