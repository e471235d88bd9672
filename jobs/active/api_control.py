"""The API's routes that act on jobs."""

from typing import Annotated, Any, Self

from django.http import HttpResponse
from django.urls import reverse
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict, model_validator

from jobs.active import actions, lookup, operations, selection
from jobs.active.api import EntryOut, watching
from jobs.active.filters import Filters, Text
from jobs.active.models import Action, Operation
from jobs.active.selection import Target
from jobs.active.viewer import Viewer
from jobs.clusters import registry
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.controls import SIGNALS, Control, Order

router = Router(tags=["queue"])
SIGNAL_HELP = f"With the action signal: one of {', '.join(SIGNALS)}"


class StrictFilters(Filters):
    """A misspelt filter would otherwise choose every job."""

    model_config = ConfigDict(extra="forbid")


class NewAction(Schema):
    model_config = ConfigDict(extra="forbid")

    action: Control
    signal: Text = Field("", description=SIGNAL_HELP)
    keys: list[Annotated[int, Field(ge=1, lt=2**63)]] | None = Field(
        None, max_length=selection.MOST_JOBS, fail_fast=True
    )
    ids: str | None = Field(None, max_length=100_000, description="Such as 17, 868834-868850")
    cluster: Text = Field("", description="With ids")
    filter: StrictFilters | None = Field(None, description="As for the queue; {} is all your jobs")
    dry_run: bool = Field(False, description="Only say what would be done")

    @model_validator(mode="after")
    def _has_one_choice(self) -> Self:
        if [self.keys, self.ids, self.filter].count(None) != 2:
            raise ValueError("give exactly one of keys, ids and filter")
        if self.cluster and self.ids is None:
            raise ValueError("cluster goes with ids; a filter has its own")
        return self


class ActionOut(Schema):
    id: int | None = Field(description="null for a dry run")
    action: Control
    counts: dict[Action.Status, int]


class ResultOut(Schema):
    cluster: str
    id: str = Field(validation_alias="scheduler_id")
    key: int | None = Field(validation_alias="entry_id")
    status: Action.Status
    problem: str
    lacks_rights: bool


def _described(operation: Operation) -> dict[str, Any]:
    counts = operations.report(operation).counts
    return {"id": operation.pk, "action": operation.control, "counts": counts}


def _targets(new: NewAction, viewer: Viewer) -> list[Target]:
    if new.filter is not None:
        return selection.among(new.filter.to_act_on(viewer))
    if new.ids is not None:
        if new.cluster:
            registry.get(new.cluster, viewer.user)
        return list(selection.typed(new.ids, new.cluster, viewer))
    found = selection.by_keys(new.keys or (), viewer)
    unknown = set(new.keys or ()) - {each.entry.key for each in found if each.entry}
    return found + [Target("", f"key {key}", why_not=selection.NO_SUCH_JOB) for key in unknown]


@router.post("actions", response={200: ActionOut, 202: ActionOut})
def act_on_many(request: UserRequest, new: NewAction) -> Any:
    viewer = watching(request)
    chosen = selection.sort_out(new.action, _targets(new, viewer), viewer)
    skipped = chosen.skipped if new.filter is None else []
    if new.dry_run:
        counts = dict.fromkeys(Action.Status, 0)
        counts |= {Action.Status.PENDING: len(chosen.chosen), Action.Status.SKIPPED: len(skipped)}
        return Status(200, {"id": None, "action": new.action, "counts": counts})
    operation = actions.record(Order(new.action, new.signal), chosen.chosen + skipped, viewer.user)
    request.acted_on = actions.summary(operation, chosen.chosen)
    return Status(202, _described(operation))


@router.get("actions/{int:id}", response=ActionOut)
def get_action(request: UserRequest, id: int) -> Any:
    return _described(operations.get(request.user, id))


@router.get("actions/{int:id}/results", response=Items[ResultOut])
def list_results(request: UserRequest, id: int, window: Query[Window]) -> Any:
    """Those that went wrong come first."""
    return items(operations.results(operations.get(request.user, id)), window)


@router.post("queue/{cluster}/{id}/{action}", response={202: EntryOut})
def act_on_entry(
    request: UserRequest,
    response: HttpResponse,
    cluster: str,
    id: str,
    action: Control,
    key: int | None = None,
    signal: str = "",
) -> Any:
    """With `key`, it acts only on that entry. An array's id stands for all its tasks."""
    viewer = watching(request)
    entry = lookup.find_to_act_on(viewer, cluster, id, key)
    operation = actions.request(Order(action, signal), entry, viewer)
    response["Location"] = reverse("api:get_action", args=[operation.pk])
    return Status(202, entry)
