"""Has the database add up the hours of one part of a period, from either source."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum

from jobs.active.entries import periods
from jobs.active.models import QueueEntry
from jobs.usage.hours.periods import Part
from jobs.usage.models import DailyUsage

# The values of the fields that were asked for, then the jobs that ran in the part, those of them
# that an earlier part has too, the core-hours and the GPU-hours.
Sums = tuple[Any, ...]


def from_accounting(condition: Q, fields: Sequence[str], part: Part) -> Iterator[Sums]:
    days = DailyUsage.objects.filter(condition, day__range=(part.first, part.last))
    rows = days.values_list(*fields).annotate(
        begun=Sum(F("jobs") - F("continued_jobs")),
        continued=Sum("continued_jobs", filter=Q(day=part.first), default=0),
        cores=Sum("core_seconds"),
        gpus=Sum("gpu_seconds"),
    )
    for *names, begun, continued, cores, gpus in rows:
        yield *names, int(begun + continued), int(continued), int(cores) / 3600, int(gpus) / 3600


def from_own_records(
    condition: Q, fields: Sequence[str], part: Part, period_start: datetime
) -> Iterator[Sums]:
    entries, start, end = QueueEntry.objects.filter(condition), part.start, part.end
    ran_before = periods.earlier_attempts(entries, period_start, start).values("entry")
    active, ended = periods.last_attempts(entries, start, end)
    is_continued = Q(started_at__lt=start)
    if start > period_start:
        is_continued |= Q(key__in=ran_before)
    for attempts in (active, ended):
        yield from attempts.values_list(*fields).annotate(
            jobs=Count("*"), continued=Count("key", filter=is_continued), **periods.HOURS_HELD
        )
    # A job counts once, however many of its attempts lie in the part.
    active, ended = periods.last_attempts(entries.filter(key=OuterRef("entry")), start, end)
    is_uncounted = Q(~Exists(active), ~Exists(ended))
    earlier: QuerySet[Any] = periods.earlier_attempts(entries, start, end)
    yield from earlier.values_list(*(f"entry__{field}" for field in fields)).annotate(
        jobs=Count("entry", distinct=True, filter=is_uncounted),
        continued=Count("entry", distinct=True, filter=is_uncounted & Q(entry__in=ran_before)),
        **periods.HOURS_HELD,
    )
