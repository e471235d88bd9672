"""Puts pending queries to their clusters in a worker, and stores the answers."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from jobs.active.entries import from_records
from jobs.active.models import ClusterQuery
from jobs.active.queries.query_requests import ABANDONED_AFTER, QueryTopic
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task
from jobs.clusters.connecting import connections
from jobs.pages import changes
from scheduler.model.errors import ClusterError

LEASES = Leases("query", timedelta(seconds=45))
FORGOTTEN_AFTER = timedelta(minutes=30)


def answer(query_id: int, topics: Sequence[QueryTopic[Any]]) -> None:
    """Put a pending query to its cluster and store the answer, unless another worker does."""
    with LEASES.hold(query_id) as is_held:
        if is_held and (query := _awaited().filter(pk=query_id).select_related("user").first()):
            _answer(query, topics)


def _answer(query: ClusterQuery, topics: Sequence[QueryTopic[Any]]) -> None:
    # A fault of Jobdeck's own must end the query too, or recovery would repeat it.
    outcome = {"problem": "Jobdeck met an error of its own. Its log has the details."}
    try:
        [topic] = [each for each in topics if each.name == query.topic]
        value = topic.fetch(connections.connect(query.cluster, query.user), query)
        outcome = {"answer": _storable(topic.answer_type.dump_python(value)), "problem": ""}
    except ClusterError as problem:
        outcome = {"problem": from_records.storable(str(problem))}
    finally:
        row = ClusterQuery.objects.filter(pk=query.pk, is_pending=True)
        row.update(is_pending=False, answered_at=timezone.now(), **outcome)
        changes.announce(changes.QUERIES, user=query.user_id)


def recover() -> None:
    """Send the task again for each query that someone waits for and that has no worker."""
    lost = _awaited().filter(asked_at__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.ANSWER_QUERY, lost.values_list("pk"))


def _awaited() -> QuerySet[ClusterQuery]:
    """Return the pending queries that are recent enough for someone to be waiting for them."""
    return ClusterQuery.objects.filter(
        is_pending=True, asked_at__gte=timezone.now() - ABANDONED_AFTER
    )


def forget_old() -> None:
    """Delete old queries, since a job's attributes may hold its environment and so secrets."""
    ClusterQuery.objects.filter(asked_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()


def _storable(value: Any) -> Any:
    """Return the answer with any characters that the database would refuse replaced."""
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return list(map(_storable, value))
    return from_records.storable(value) if isinstance(value, str) else value
