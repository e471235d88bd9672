"""The filters and sort orders of Active Jobs and History, for pages and the API alike."""

from typing import Annotated, Literal

from django.db.models import Count, F, OrderBy, Q, QuerySet
from pydantic import BaseModel, Field

from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from scheduler.states import State

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]

SORT_FIELDS = {
    "id": ["number", "task_number"],
    "name": ["name"],
    "user": ["user"],
    "account": ["account"],
    "queue": ["queue"],
    "state": ["state"],
    "time": ["-started_at"],  # the later it started, the less time it has used
    "ended": ["ended_at"],
    "nodes": ["node_count"],
    "cluster": ["cluster"],
}


class Filters(BaseModel):
    scope: Literal["mine", "group", "all"] = "mine"
    group: Text = Field("", description="With scope=group: group:NAME or account:NAME")
    cluster: Text = ""
    state: State | Literal[""] = ""
    queue: Text = ""
    user: Text = ""
    account: Text = ""
    q: Text = Field("", description="Words to find in the id, name, user, account or nodes")
    sort: str = Field("", pattern=f"^(-?({'|'.join(SORT_FIELDS)}))?$")

    def apply(self, viewer: Viewer, *, active: bool) -> QuerySet[QueueEntry]:
        entries = self._in_any_state(viewer, active)
        return self.sorted(entries.filter(state=self.state) if self.state else entries, active)

    def counts(self, viewer: Viewer, *, active: bool) -> dict[str, int]:
        """How many entries choosing each state would show."""
        entries = self._in_any_state(viewer, active)
        return dict(entries.values_list("state").annotate(Count("key")))

    def sorted(self, entries: QuerySet[QueueEntry], active: bool) -> QuerySet[QueueEntry]:
        sort = self.sort_or_default(active)
        order = [
            OrderBy(
                F(name.lstrip("-")),
                descending=sort.startswith("-") != name.startswith("-"),
                nulls_last=True,
            )
            for name in SORT_FIELDS[sort.lstrip("-")]
        ]
        return entries.order_by(*order, "-key")

    def sort_or_default(self, active: bool) -> str:
        return self.sort or ("-id" if active else "-ended")

    def _in_any_state(self, viewer: Viewer, active: bool) -> QuerySet[QueueEntry]:
        scope = {"mine": viewer.own(), "group": viewer.in_team(self.group), "all": Q()}[self.scope]
        entries = viewer.visible().filter(scope, is_active=active)
        for name in ("cluster", "queue", "user", "account"):
            if value := getattr(self, name).strip():
                entries = entries.filter(**{name: value})
        for word in self.q.casefold().split():
            entries = entries.filter(search_text__contains=word)
        return entries
