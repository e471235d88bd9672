"""Choosing entries by when they ran."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from jobs.active import streaming
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue
from scheduler.states import State


def ended_since(entries: QuerySet[QueueEntry], start: datetime) -> QuerySet[QueueEntry]:
    """The latest first."""
    ended = entries.alias(end=ENDED_OR_NOTICED_AT).filter(in_queue(False), end__gte=start)
    return ended.order_by("-end")


def started(entries: QuerySet[QueueEntry]) -> QuerySet[QueueEntry]:
    """Those that hold nodes now."""
    on_nodes = entries.filter(in_queue(), state__in=[State.RUNNING, State.SUSPENDED])
    return on_nodes.filter(started_at__isnull=False).exclude(nodes="")


def running_between(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime
) -> Iterator[QueueEntry]:
    """In two queries, each of which has an index."""
    begun = entries.filter(started_at__lte=end).exclude(nodes="").defer("search_text")
    found = chain(started(begun), ended_since(begun, start))
    return iter({entry.key: entry for entry in found}.values())


def hours_held(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime, *columns: str
) -> Iterator[tuple[Any, ...]]:
    """For each job: for how many hours of that time it held its nodes, and then its `columns`."""
    begun = entries.filter(started_at__lt=end)
    times = ("is_active", "started_at", "ended_at", "changed_at")
    for part in (started(begun), ended_since(begun, start).order_by()):
        rows = streaming.all_of(part.values_list(*times, *columns))
        for is_active, started_at, ended_at, noticed_at, *values in rows:
            until = end if is_active else ended_at or noticed_at
            yield max((until - max(started_at, start)).total_seconds(), 0) / 3600, *values
