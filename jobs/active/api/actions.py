"""The API's routes that apply a control to jobs, and that report how the operation went."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from django.http import HttpResponse
from django.urls import reverse
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict, model_validator

from jobs import auditing
from jobs.active import audit_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.actions import (
    operation_reports,
    operations,
    preview,
    preview_tokens,
    selection,
    typed_ids,
)
from jobs.active.actions.preview import AffectedJob, Preview
from jobs.active.actions.selection import Selection, Target
from jobs.active.api.schemas import EntryOut
from jobs.active.api.viewers import watching_viewer
from jobs.active.entries import lookup
from jobs.active.lists.filters import Filters, Text
from jobs.active.lists.matching import Matching
from jobs.active.models import Action, Operation
from jobs.clusters.config import registry
from jobs.pages.controls import CONTROL_WORDS
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.controls import SIGNALS, Control, Order

router = Router(tags=["queue"])
SIGNAL_HELP = f"With the action signal: one of {', '.join(SIGNALS)}"


class StrictFilters(Filters, frozen=True):
    """Filters that refuse unknown fields, because a misspelt one would choose every job."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="after")
    def _group_has_its_scope(self) -> Self:
        if self.group and self.scope != "group":
            raise ValueError("group goes with the scope group")
        return self


class NewAction(Schema):
    model_config = ConfigDict(extra="forbid")

    action: Control
    signal: Text = Field("", description=SIGNAL_HELP)
    keys: list[Annotated[int, Field(ge=1, lt=2**63)]] | None = Field(
        None, max_length=selection.MAX_JOBS, fail_fast=True
    )
    ids: str | None = Field(None, max_length=100_000, description="Such as 17, 868834-868850")
    cluster: Text = Field("", description="With ids")
    filter: StrictFilters | None = Field(None, description="As for the queue; {} is all your jobs")
    dry_run: bool = Field(False, description="Only say what would be done")
    preview: str | None = Field(
        None, max_length=2_000_000, description="From a dry run of the same request"
    )

    @model_validator(mode="after")
    def _has_one_choice(self) -> Self:
        if (self.ids is None) == (self.keys is None and self.filter is None):
            raise ValueError(
                "give ids, or keys, or a filter, or keys and the filter that listed them"
            )
        if self.cluster and self.ids is None:
            raise ValueError("cluster goes with ids; a filter has its own")
        if self.signal and self.action is not Control.SIGNAL:  # a dry run would ignore it
            raise ValueError("signal goes with the action signal")
        return self


class ActionOut(Schema):
    id: int | None = Field(description="null for a dry run")
    action: Control
    counts: dict[Action.Status, int] = Field(description="Of the ids in the results")
    task_counts: dict[Action.Status, int] = Field(description="With each task counted")


class ResultOut(Schema):
    cluster: str
    id: str = Field(validation_alias="scheduler_id")
    key: int | None = Field(validation_alias="entry_id")
    task_count: int
    status: Action.Status
    problem: str
    lacks_rights: bool


# A job that an action would affect. The name of this class is that of a schema in openapi.json.
class ReachedOut(Schema):
    cluster: str = Field(validation_alias="job.cluster")
    id: str = Field(validation_alias="job.scheduler_id")
    key: int = Field(validation_alias="job.key")
    name: str = Field(validation_alias="job.name")
    task_count: int
    tasks: str = Field(description="Of an array: the indices of those that are reached")

    @staticmethod
    def resolve_tasks(affected: AffectedJob) -> str:
        return str(affected.indices) if affected.job.is_batch else ""


class SkippedOut(Schema):
    cluster: str
    id: str = Field(validation_alias="scheduler_id")
    problem: str = Field(validation_alias="why_not")


class DryRunOut(ActionOut):
    jobs: list[ReachedOut]
    skipped: list[SkippedOut]
    preview: str = Field(description="Send it back to act on these jobs and tasks, and no others")


def _operation_fields(operation: Operation) -> dict[str, Any]:
    return {
        "id": operation.pk,
        "action": operation.control,
        "counts": operation_reports.report(operation).counts,
        "task_counts": operation_reports.report(operation, by_tasks=True).counts,
    }


def _choose(new: NewAction, viewer: Viewer) -> Selection:
    if new.ids is not None:
        if new.cluster:
            registry.get(new.cluster, viewer.user)
        return typed_ids.choose_jobs(new.ids, new.cluster, viewer)
    matching = Matching(new.filter or Filters(), viewer, active=True)
    if new.keys is not None:
        return selection.ticked_rows(new.keys, matching, viewer)
    return selection.all_that_match(matching, viewer)


def _dry_run_fields(control: Control, shown: Preview) -> dict[str, Any]:
    def counts(weight: Callable[[Target], int]) -> dict[Action.Status, int]:
        return dict.fromkeys(Action.Status, 0) | {
            Action.Status.PENDING: sum(map(weight, shown.targets)),
            Action.Status.SKIPPED: sum(map(weight, shown.skipped)),
        }

    return {
        "id": None,
        "action": control,
        "counts": counts(lambda each: 1),
        "task_counts": counts(lambda each: each.task_count),
        "jobs": shown.affected,
        "skipped": shown.skipped,
        "preview": preview_tokens.encode(shown),
    }


@router.post("actions", response={200: DryRunOut, 202: ActionOut})
@auditing.action(audit_subjects.ANY_CONTROL)
def act_on_many(request: UserRequest, new: NewAction) -> Any:
    auditing.about(action=CONTROL_WORDS[new.action].label)
    if new.dry_run:
        auditing.skip()
    viewer = watching_viewer(request)
    if new.preview is not None:
        current = _choose(new, viewer) if new.filter and new.filter.state else None
        final = preview_tokens.confirmed_preview(
            new.action, preview_tokens.decode(new.preview), viewer, current
        )
    else:
        final = preview.build(new.action, _choose(new, viewer), viewer)
        # Jobs that only matched a filter were never named, so they are not reported as skipped.
        if new.keys is None and new.ids is None:
            final.skipped.clear()
    if new.dry_run:
        return Status(200, _dry_run_fields(new.action, final))
    operation = operations.request(Order(new.action, new.signal), final, viewer.user)
    return Status(202, _operation_fields(operation))


@router.get("actions/{int:id}", response=ActionOut)
def get_action(request: UserRequest, id: int) -> Any:
    return _operation_fields(operation_reports.get(request.user, id))


@router.get("actions/{int:id}/results", response=Items[ResultOut])
def list_results(request: UserRequest, id: int, window: Query[Window]) -> Any:
    """List the result for each id. Those that went wrong come first."""
    return items(operation_reports.results(operation_reports.get(request.user, id)), window)


@router.post("queue/{cluster}/{id}/{action}", response={202: EntryOut})
@auditing.action(audit_subjects.ANY_CONTROL, audit_subjects.describe_control)
def act_on_entry(
    request: UserRequest,
    response: HttpResponse,
    cluster: str,
    id: str,
    action: Control,
    key: int | None = None,
    signal: str = "",
) -> Any:
    """Apply an action to one job. An array's id stands for all its tasks.

    With `key`, the action is applied only to the entry that has that key.
    """
    viewer = watching_viewer(request)
    entry = lookup.find_to_act_on(viewer, cluster, id, key)
    operations.check(action, entry, viewer)
    chosen = selection.named_in_url(entry, id, Matching(Filters(), viewer, active=True), viewer)
    final = preview.build(action, chosen, viewer)
    operation = operations.request(Order(action, signal), final, viewer.user)
    response["Location"] = reverse("api:get_action", args=[operation.pk])
    return Status(202, entry)
