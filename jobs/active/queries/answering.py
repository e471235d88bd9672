"""Questions that a worker puts to a cluster as the user who asks.

A page asks, shows what there is, and asks again until the answer has come.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.active.entries import from_records
from jobs.active.models import Inquiry
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from scheduler.model.errors import ClusterError

LEAST_BETWEEN = timedelta(seconds=5)  # from an answer to the same question again
LEASES = Leases("query", timedelta(seconds=45))
# A query that has waited this long is sent to the cluster only if its user asks again.
ABANDONED_AFTER = timedelta(minutes=4)
FORGOTTEN_AFTER = timedelta(minutes=30)

T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T | None  # the last, which stands while the question is asked again
    is_pending: bool = False
    answered_at: datetime | None = None
    problem: str = ""


@dataclass(frozen=True)
class Question(Generic[T]):
    topic: str
    kind: TypeAdapter[T]
    put: Callable[[Connection, Inquiry], T]
    kept: timedelta

    def ask(
        self,
        user: User,
        cluster_id: str,
        subject: int = 0,
        *,
        changed_at: datetime | None = None,
        again: bool = False,
    ) -> Answer[T]:
        """It is put afresh if the answer is old, or older than a change of its subject."""
        now = timezone.now()
        inquiry, _ = Inquiry.objects.get_or_create(
            user=user,
            cluster=cluster_id,
            topic=self.topic,
            subject=subject,
            defaults={"asked_at": now},
        )
        is_outdated = again or (changed_at is not None and inquiry.asked_at < changed_at)
        is_due = _is_due(inquiry, LEAST_BETWEEN if is_outdated else self.kept, now)
        if is_due:
            self._send(inquiry, now)
        value = None if inquiry.answer is None else self.kind.validate_python(inquiry.answer)
        is_pending = is_due or inquiry.is_pending or (is_outdated and not again)
        return Answer(value, is_pending, inquiry.answered_at, inquiry.problem)

    def _send(self, inquiry: Inquiry, now: datetime) -> None:
        unchanged = Inquiry.objects.filter(pk=inquiry.pk, asked_at=inquiry.asked_at)
        with transaction.atomic():
            if unchanged.update(is_pending=True, asked_at=now):
                enqueue(Task.ANSWER_QUERY, inquiry.pk)


def answer(inquiry_id: int, topics: Sequence[Question[Any]]) -> None:
    """Put a pending query to its cluster and store the answer, unless another worker does."""
    with LEASES.hold(inquiry_id) as is_held:
        if is_held and (inquiry := _awaited().filter(pk=inquiry_id).select_related("user").first()):
            _answer(inquiry, topics)


def _answer(inquiry: Inquiry, topics: Sequence[Question[Any]]) -> None:
    # A fault of Jobdeck's own must end the query too, or recovery would repeat it.
    outcome = {"problem": "Jobdeck met an error of its own. Its log has the details."}
    try:
        [question] = [each for each in topics if each.topic == inquiry.topic]
        value = question.put(connections.connect(inquiry.cluster, inquiry.user), inquiry)
        outcome = {"answer": _storable(question.kind.dump_python(value)), "problem": ""}
    except ClusterError as problem:
        outcome = {"problem": from_records.storable(str(problem))}
    finally:
        row = Inquiry.objects.filter(pk=inquiry.pk, is_pending=True)
        row.update(is_pending=False, answered_at=timezone.now(), **outcome)


def recover() -> None:
    """Send the task again for each query that someone waits for and that has no worker."""
    lost = _awaited().filter(asked_at__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.ANSWER_QUERY, lost.values_list("pk"))


def _awaited() -> QuerySet[Inquiry]:
    return Inquiry.objects.filter(is_pending=True, asked_at__gte=timezone.now() - ABANDONED_AFTER)


def forget_old() -> None:
    """A job's attributes may hold its environment, and so its owner's secrets."""
    Inquiry.objects.filter(asked_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()


def _is_due(inquiry: Inquiry, most_age: timedelta, now: datetime) -> bool:
    if inquiry.is_pending:
        return now - inquiry.asked_at > ABANDONED_AFTER
    return inquiry.answered_at is None or now - inquiry.answered_at > most_age


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return list(map(_storable, value))
    return from_records.storable(value) if isinstance(value, str) else value
