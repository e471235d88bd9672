"""Questions about one job, which a worker puts to the scheduler as the job's owner.

A page asks, shows what there is, and asks again until the answer has come.
"""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.active import entries
from jobs.active.models import Inquiry, QueueEntry
from jobs.active.viewer import Viewer
from jobs.background import enqueue
from jobs.clusters import connections
from scheduler.adapters.declarations import Ability
from scheduler.errors import ClusterError, Unsupported
from scheduler.reports import Details
from scheduler.requests import Stream
from scheduler.workspace.logs import as_seen

DETAILS = "details"
DETAILS_KEPT = timedelta(minutes=1)
LEAST_BETWEEN = timedelta(seconds=5)  # from an answer to the same question again
LOST_AFTER = timedelta(minutes=4)  # longer than any command may take
MOST_PENDING = 4  # for one user
FORGOTTEN_AFTER = timedelta(minutes=30)

_details = TypeAdapter(Details)


def has_details(entry: QueueEntry, viewer: Viewer) -> bool:
    abilities = viewer.clusters[entry.cluster].adapter_class.abilities
    return Ability.ATTRIBUTES in abilities and viewer.owns(entry) and not entry.is_batch


def details(entry: QueueEntry, viewer: Viewer, *, again: bool = False) -> Inquiry:
    inquiry = _of_owner(entry, viewer, DETAILS)
    if not has_details(entry, viewer):
        raise Unsupported("The scheduler has no more to say about this job.")
    has_changed = inquiry.asked_at < entry.changed_at
    return _renewed(inquiry, LEAST_BETWEEN if again or has_changed else DETAILS_KEPT)


def as_details(inquiry: Inquiry) -> Details | None:
    return _details.validate_python(inquiry.answer) if inquiry.answer else None


def spooled_output(entry: QueueEntry, viewer: Viewer, stream: Stream) -> Inquiry:
    """Its answer is text."""
    return _renewed(_of_owner(entry, viewer, stream), LEAST_BETWEEN)


def answer(inquiry_id: int) -> None:
    row = Inquiry.objects.filter(pk=inquiry_id, is_pending=True)
    if (inquiry := row.select_related("entry", "user").first()) is None:
        return
    try:
        outcome = {"answer": _storable(_put(inquiry)), "problem": ""}
    except ClusterError as problem:
        outcome = {"problem": entries.storable(str(problem))}
    row.update(is_pending=False, answered_at=timezone.now(), **outcome)


def forget_old() -> None:
    """A job's attributes may hold its environment, and so its owner's secrets."""
    Inquiry.objects.filter(asked_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()


def _of_owner(entry: QueueEntry, viewer: Viewer, topic: str) -> Inquiry:
    if not viewer.owns(entry):
        raise PermissionDenied("Only a job's owner can ask the scheduler about it.")
    question = {"user": viewer.user, "entry": entry, "topic": topic}
    return Inquiry.objects.get_or_create(**question, defaults={"asked_at": timezone.now()})[0]


def _renewed(inquiry: Inquiry, most_age: timedelta) -> Inquiry:
    now = timezone.now()
    pending = Inquiry.objects.filter(
        user=inquiry.user_id, is_pending=True, asked_at__gt=now - LOST_AFTER
    )
    if inquiry.is_pending:
        is_due = now - inquiry.asked_at > LOST_AFTER
    else:
        is_due = inquiry.answered_at is None or now - inquiry.answered_at > most_age
    if is_due and pending.count() < MOST_PENDING:
        unchanged = Inquiry.objects.filter(pk=inquiry.pk, asked_at=inquiry.asked_at)
        with transaction.atomic():
            if unchanged.update(is_pending=True, asked_at=now):
                enqueue("jobs.active.tasks.answer_inquiry", inquiry.pk)
        inquiry.is_pending = True
    return inquiry


def _put(inquiry: Inquiry) -> Any:
    adapter = connections.connect(inquiry.entry.cluster, inquiry.user).adapter
    job = entries.as_record(inquiry.entry)
    if inquiry.topic == DETAILS:
        return _details.dump_python(adapter.details(job))
    return as_seen(adapter.spooled_output(job, Stream(inquiry.topic)))


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return list(map(_storable, value))
    return entries.storable(value) if isinstance(value, str) else value
