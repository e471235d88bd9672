"""Selects entries by when they ran, and computes how long they held their cores and GPUs."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from jobs.active.entries import streaming
from jobs.active.models import ENDED_OR_NOTICED_AT, EarlierAttempt, QueueEntry, in_queue
from scheduler.model.states import State


def ended_since(entries: QuerySet[QueueEntry], start: datetime) -> QuerySet[QueueEntry]:
    """Return the entries that have ended since `start`, the latest first."""
    ended = entries.alias(end=ENDED_OR_NOTICED_AT).filter(in_queue(False), end__gte=start)
    return ended.order_by("-end")


def on_nodes_now(entries: QuerySet[QueueEntry]) -> QuerySet[QueueEntry]:
    """Return the entries that hold nodes now, whether running or suspended."""
    on_nodes = entries.filter(in_queue(), state__in=[State.RUNNING, State.SUSPENDED])
    return on_nodes.filter(started_at__isnull=False).exclude(nodes="")


def running_between(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime
) -> Iterator[QueueEntry]:
    """Yield the entries that held nodes at some time between `start` and `end`.

    Active and ended entries are read by separate queries, so that each can use an index.
    """
    begun = entries.filter(started_at__lte=end).exclude(nodes="").defer("search_text")
    found = chain(on_nodes_now(begun), ended_since(begun, start))
    return iter({entry.key: entry for entry in found}.values())


class HeldResources(NamedTuple):
    """The cores and GPUs that one attempt of a job held, and for how many hours of a period."""

    key: int
    hours: float
    cpus: int
    gpus: int


def hours_held(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime, *columns: str
) -> Iterator[tuple[HeldResources, list[Any]]]:
    """Yield what each job's last attempt held in the period, with the values of its `columns`."""
    begun = entries.filter(started_at__lt=end)
    times = ("started_at", "ended_at", "suspended_at", "suspended_seconds", "changed_at")
    for part, is_active in (
        (on_nodes_now(begun), True),
        (ended_since(begun, start).order_by(), False),
    ):
        rows = streaming.iterate(part.values_list("key", "cpus", "gpus", *times, *columns))
        for key, cpus, gpus, began, ended, suspended_at, suspended, noticed, *values in rows:
            until = suspended_at or (end if is_active else ended or noticed)
            yield (
                HeldResources(key, _hours(began, until, suspended, start), cpus or 0, gpus or 0),
                values,
            )


def earlier_hours_held(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime, *columns: str
) -> Iterator[tuple[HeldResources, list[Any]]]:
    """Yield what `hours_held` does, but for the attempts that came before a requeue."""
    attempts = EarlierAttempt.objects.filter(
        Exists(entries.filter(key=OuterRef("entry"))),
        # A job that is stopped before it runs again may be reported with its last attempt's start.
        Q(entry__started_at=None) | Q(started_at__lt=F("entry__started_at")),
        ended_at__gte=start,
        started_at__lt=end,
    )
    own = ("entry", "cpus", "gpus", "started_at", "ended_at", "suspended_seconds")
    rows = attempts.values_list(*own, *(f"entry__{column}" for column in columns))
    for key, cpus, gpus, began, ended, suspended, *values in streaming.iterate(rows):
        yield (
            HeldResources(key, _hours(began, ended, suspended, start), cpus or 0, gpus or 0),
            values,
        )


def _hours(began: datetime, ended: datetime, suspended_seconds: int, since: datetime) -> float:
    """Return the hours that an attempt ran after `since`, less the time that it was suspended.

    Schedulers do not say when a job was suspended, so that time is spread evenly over the attempt.
    """
    whole = (ended - began).total_seconds()
    within = (ended - max(began, since)).total_seconds()
    return within * max(1 - suspended_seconds / whole, 0) / 3600 if within > 0 else 0
