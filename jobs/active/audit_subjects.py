"""Describes queue entries, and the operations on them, for the audit log."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from django.http import HttpRequest

from jobs import auditing
from jobs.active.models import Action, Operation, QueueEntry
from jobs.auditing import Outcome, Subject, Work, WorkKind
from jobs.pages.controls import CONTROL_WORDS

ANY_CONTROL = "Act on jobs"  # The event's name until the request's control is known.
OUTCOMES = {
    Action.Status.PENDING: Outcome.WAITING,
    Action.Status.DONE: Outcome.DONE,
    Action.Status.FAILED: Outcome.REFUSED,
    Action.Status.UNKNOWN: Outcome.UNKNOWN,
    Action.Status.SKIPPED: Outcome.SKIPPED,
}
# Text that is typed in place of an id may be anything, even a pasted password, so it is logged only
# if it looks like an id.
_LIKE_AN_ID = re.compile(r"[0-9][0-9_.,+%\[\]-]{0,40}")


def of_entry(entry: QueueEntry) -> Subject:
    return Subject(
        name=entry.name,
        owner=entry.user,
        cluster=entry.cluster,
        scheduler_id=entry.scheduler_id,
        entry_key=entry.batch_id or entry.key,
    )


def of_operation(operation: Operation) -> Iterator[Subject]:
    """Yield one subject for each of the operation's actions."""
    columns = ("pk", "cluster", "scheduler_id", "status", "problem", "entry")
    joined = ("entry__batch", "entry__name", "entry__user")
    for row in operation.actions.order_by("pk").values(*columns, *joined):
        yield Subject(
            name=row["entry__name"] or "",
            owner=row["entry__user"] or "",
            cluster=row["cluster"],
            scheduler_id=row["scheduler_id"] if row["entry"] else _if_id(row["scheduler_id"]),
            entry_key=row["entry__batch"] or row["entry"],
            work=Work(WorkKind.ACTION, row["pk"]),
            outcome=OUTCOMES[Action.Status(row["status"])],
            reason=row["problem"],
        )


def describe_control(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    """Name the request's control in the audit event, and the job if the route has one."""
    control = arguments.get("action") or request.GET.get("control", "")
    if control in CONTROL_WORDS:
        auditing.about(action=CONTROL_WORDS[control].label)  # type: ignore[index]
    cluster_id = arguments.get("cluster_id") or arguments.get("cluster", "")
    scheduler_id = arguments.get("scheduler_id") or arguments.get("id", "")
    if not (scheduler_id and f"{cluster_id}{scheduler_id}".isprintable()):
        return
    entries = QueueEntry.with_batches.filter(cluster=cluster_id, scheduler_id=scheduler_id)
    if entry := entries.order_by("is_active", "key").last():
        auditing.about(of_entry(entry))
    else:
        auditing.about(Subject(cluster=cluster_id, scheduler_id=_if_id(scheduler_id)))


def _if_id(typed: str) -> str:
    return typed if _LIKE_AN_ID.fullmatch(typed) else ""
