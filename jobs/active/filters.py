"""The filters and sort orders of Active Jobs and History, for pages and the API alike."""

from typing import Annotated, Literal

from django.db.models import Case, Expression, F, OrderBy, Q, QuerySet, TextField, When
from django.db.models.functions import Lower
from pydantic import BaseModel, Field

from jobs.active.models import ENDED_OR_NOTICED_AT, Census, QueueEntry, in_queue
from jobs.active.viewer import Viewer
from scheduler.errors import NotFound
from scheduler.obstacles import Obstacle
from scheduler.states import State

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]

SORT_KEYS: dict[str, list[F | Expression]] = {
    "id": [F("number"), F("task_number")],
    "name": [Lower("name")],
    "user": [F("user")],
    "account": [F("account")],
    "queue": [F("queue")],
    "state": [F("state")],
    "time": [F("started_at")],
    "ended": [ENDED_OR_NOTICED_AT],
    "wait": [F("started_at") - F("submitted_at")],
    "run-time": [F("ended_at") - F("started_at")],
    "efficiency": [F("efficiency")],
    "nodes": [F("node_count")],
    "cluster": [F("cluster")],
}
# Unknown values come last. To ask that of every sort would keep PostgreSQL from its indexes.
MAY_BE_UNKNOWN = {"time", "nodes", "wait", "run-time", "efficiency"}
# Schedulers give no reason for most failures, but the cause is known.
REASON = Case(When(cause="", then="reason"), default="cause", output_field=TextField())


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
        default="", description="Words to find in the id, name, user, account, nodes or site"
    )
    sort: str = Field(default="", pattern=f"^(-?({'|'.join(SORT_KEYS)}))?$")
    fold: bool = Field(
        default=False, description="One item for each array or batch, in place of its tasks"
    )

    def apply(self, viewer: Viewer, *, active: bool) -> QuerySet[QueueEntry]:
        entries = self.in_any_state(viewer, active)
        if self.state:
            entries = entries.filter(
                Q(state=self.state) | Q(task_states__contains=f",{self.state},")
            )
        return self.sorted(entries, active)

    def to_act_on(self, viewer: Viewer) -> QuerySet[QueueEntry]:
        """To stop the queued jobs must not stop the running tasks of an array that has both."""
        is_whole = not self.state and (self.fold or not self.is_narrowed)
        return self.model_copy(update={"fold": is_whole}).apply(viewer, active=True)

    @property
    def is_narrowed(self) -> bool:
        wide = {"scope", "sort", "group", "fold"}
        return bool(self.model_dump(exclude_defaults=True, exclude=wide))

    def census(self, viewer: Viewer, *, active: bool) -> QuerySet[Census] | None:
        """Of the matches in any state. None if a filter asks for more than it records."""
        if self.q.strip() or self.site or self.reason:
            return None
        kind = Q(is_task=False) if self._folds else Q(is_batch=False)
        return Census.objects.filter(kind, self._of_kind(viewer, active))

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

    def in_any_state(self, viewer: Viewer, active: bool) -> QuerySet[QueueEntry]:
        entries = QueueEntry.with_batches.filter(self._of_kind(viewer, active))
        if self._folds:
            task_by_id = Q(scheduler_id=self.q.strip()) if self.q.strip() else Q()
            entries = entries.filter(Q(batch=None) | task_by_id)
        else:
            entries = entries.filter(is_batch=False)
        if site := self.site.strip():
            entries = entries.filter(site=site)
        if self.reason:
            entries = entries.alias(why=REASON).filter(why=self.reason)
        for word in self.q.casefold().split():
            entries = entries.filter(search_text__contains=word)
        return entries

    @property
    def _folds(self) -> bool:
        """An array as a whole has not just one site, reason or obstacle."""
        return self.fold and not (self.site or self.reason or self.obstacle)

    def _of_kind(self, viewer: Viewer, active: bool) -> Q:
        """What holds for entries and their census alike."""
        kind = viewer.may_see() & in_queue(active)
        if self.scope != "all":
            kind &= viewer.own() if self.scope == "mine" else viewer.in_team(self.group)
        if self.cluster:
            if self.cluster not in viewer.clusters:
                raise NotFound(f"There is no cluster “{self.cluster}” that you can use.")
            kind &= Q(cluster=self.cluster)
        if queue := self.queue.strip():
            kind &= _waits_in(queue)
        for name in ("user", "account", "obstacle"):
            if value := getattr(self, name).strip():
                kind &= Q(**{name: value})
        return kind


def _waits_in(name: str) -> Q:
    """A job may wait in several queues at once: batch,debug."""
    return (
        Q(queue=name)
        | Q(queue__startswith=f"{name},")
        | Q(queue__contains=f",{name},")
        | Q(queue__endswith=f",{name}")
    )
