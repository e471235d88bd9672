"""Selects entries by when they ran, and computes how long they held their cores and GPUs."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from django.db.models import Case, Exists, Expression, F, OuterRef, Q, QuerySet, Sum, Value, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Greatest, Least, NullIf
from django.utils import timezone

from jobs.active.models import ENDED_OR_NOTICED_AT, EarlierAttempt, QueueEntry, in_queue
from jobs.active.models.indexing import SecondsSince
from scheduler.model.states import State

# The totals of `last_attempts` or `earlier_attempts`, as arguments of `aggregate` or `annotate`.
HOURS_HELD = {
    "core_hours": Sum(F("hours") * F("cpus"), default=0.0),
    "gpu_hours": Sum(F("hours") * F("gpus"), filter=Q(gpus__gt=0), default=0.0),
}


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


def last_attempts(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime
) -> list[QuerySet[QueueEntry]]:
    """Return the active and the ended entries that ran in the period, for `HOURS_HELD` to sum."""
    begun = entries.filter(started_at__lt=end)
    parts = [
        (on_nodes_now(begun), Value(max(end, timezone.now()))),
        (ended_since(begun, start).order_by(), ENDED_OR_NOTICED_AT),
    ]
    return [
        part.annotate(hours=_hours_between(start, end, Coalesce("suspended_at", until)))
        for part, until in parts
    ]


def earlier_attempts(
    entries: QuerySet[QueueEntry], start: datetime, end: datetime
) -> QuerySet[EarlierAttempt]:
    """Return the attempts in the period that came before a requeue, for `HOURS_HELD` to sum."""
    attempts = EarlierAttempt.objects.filter(
        Exists(entries.filter(key=OuterRef("entry"))),
        # A job that is stopped before it runs again may be reported with its last attempt's start.
        Q(entry__started_at=None) | Q(started_at__lt=F("entry__started_at")),
        ended_at__gte=start,
        started_at__lt=end,
    )
    return attempts.annotate(hours=_hours_between(start, end, F("ended_at")))


def _hours_between(start: datetime, end: datetime, until: Combinable) -> Expression:
    """Return the hours that an attempt ran in the period, less the time that it was suspended.

    Schedulers do not say when a job was suspended, so that time is spread evenly over the attempt.
    """
    first, last = Greatest("started_at", Value(start)), Least(until, Value(end))
    within = Greatest(SecondsSince(last, first), 0.0)
    whole = NullIf(SecondsSince(until, "started_at"), 0.0)
    share = Greatest(1.0 - Coalesce(F("suspended_seconds") / whole, 0.0), 0.0)
    return within * Case(When(suspended_seconds=0, then=1.0), default=share) / 3600.0
