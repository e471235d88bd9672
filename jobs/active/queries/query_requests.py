"""Requests a query to a cluster, and returns the latest answer to it.

A page requests a query, shows whatever answer there is, and repeats the request until the new
answer has come. `query_worker` puts the query to the cluster as the page's user.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.active.models import ClusterQuery
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting.connections import Connection

# The shortest time from an answer until its query is sent again.
MIN_INTERVAL = timedelta(seconds=5)
# A query that has waited this long is sent to the cluster only if its user asks again.
ABANDONED_AFTER = timedelta(minutes=4)

T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What is known of a query's answer so far."""

    value: T | None  # The last answer, which is kept while the query is repeated.
    is_pending: bool = False
    answered_at: datetime | None = None
    problem: str = ""


@dataclass(frozen=True)
class QueryTopic(Generic[T]):
    """One kind of query, with the function by which a worker answers it."""

    name: str  # It is stored with each query.
    answer_type: TypeAdapter[T]
    fetch: Callable[[Connection, ClusterQuery], T]
    max_age: timedelta  # An older answer is fetched again.

    def ask(
        self,
        user: User,
        cluster_id: str,
        subject: int = 0,
        *,
        changed_at: datetime | None = None,
        again: bool = False,
    ) -> Answer[T]:
        """Return the latest answer, and have a worker fetch a new one if that is due.

        It is due if the answer is older than `max_age`. If the subject has changed since it was
        asked about (`changed_at`), or with `again`, it is due after only `MIN_INTERVAL`.
        """
        now = timezone.now()
        query, _ = ClusterQuery.objects.get_or_create(
            user=user,
            cluster=cluster_id,
            topic=self.name,
            subject=subject,
            defaults={"asked_at": now},
        )
        is_outdated = again or (changed_at is not None and query.asked_at < changed_at)
        is_due = _is_due(query, MIN_INTERVAL if is_outdated else self.max_age, now)
        if is_due:
            self._send(query, now)
        value = None if query.answer is None else self.answer_type.validate_python(query.answer)
        is_pending = is_due or query.is_pending or (is_outdated and not again)
        return Answer(value, is_pending, query.answered_at, query.problem)

    def _send(self, query: ClusterQuery, now: datetime) -> None:
        unchanged = ClusterQuery.objects.filter(pk=query.pk, asked_at=query.asked_at)
        with transaction.atomic():
            if unchanged.update(is_pending=True, asked_at=now):
                enqueue(Task.ANSWER_QUERY, query.pk)


def _is_due(query: ClusterQuery, max_age: timedelta, now: datetime) -> bool:
    if query.is_pending:
        return now - query.asked_at > ABANDONED_AFTER
    return query.answered_at is None or now - query.answered_at > max_age
