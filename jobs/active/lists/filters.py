"""The filters and the sort order of Active Jobs and History, which pages and the API share."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

from django.db.models import OrderBy, QuerySet
from pydantic import BaseModel, Field

from jobs.active.lists.columns import COLUMNS
from jobs.active.models import QueueEntry
from jobs.pages.date_ranges import DateRange, end_of, start_of
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


class Filters(BaseModel, frozen=True):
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
    sort: str = Field(default="", pattern=f"^(-?({'|'.join(COLUMNS)}))?$")
    fold: bool = Field(
        default=False, description="One item for each array or batch, in place of its tasks"
    )

    @property
    def is_narrowed(self) -> bool:
        """Tell whether any filter is set, besides the choice of whose jobs are listed."""
        not_narrowing = {"scope", "sort", "group", "fold"}
        return bool(self.model_dump(exclude_defaults=True, exclude=not_narrowing))

    @property
    def as_query(self) -> str:
        """Return a query string that selects the same jobs and tasks as the list does."""
        chosen = self.model_dump(by_alias=True, exclude_defaults=True, exclude={"sort", "fold"})
        return urlencode(chosen)

    @property
    def ended_between(self) -> tuple[datetime | None, datetime | None]:
        """Return the times from which, and before which, the jobs must have ended."""
        return None, None

    def sorted(self, entries: QuerySet[QueueEntry], active: bool) -> QuerySet[QueueEntry]:
        sort = self.sort_or_default(active)
        column = COLUMNS[sort.removeprefix("-")]
        descending = sort.startswith("-") != column.is_reversed
        nulls_last = True if column.may_be_unknown else None
        order = [OrderBy(key, descending, nulls_last=nulls_last) for key in column.sort_keys]
        return entries.order_by(*order, "-key" if descending else "key")

    def sort_or_default(self, active: bool) -> str:
        return self.sort or ("-id" if active else "-ended")


class HistoryFilters(Filters, DateRange, frozen=True):
    """History also takes the dates on which jobs and tasks ended."""

    @property
    def ended_between(self) -> tuple[datetime | None, datetime | None]:
        start = start_of(self.first) if self.first else None
        return start, end_of(self.last) if self.last else None


def filters_of(*, active: bool) -> type[Filters]:
    return Filters if active else HistoryFilters
