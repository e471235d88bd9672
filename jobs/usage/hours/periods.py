"""The span of time that a report covers, and its parts, each of which has one source."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import Enum, auto
from typing import Self

from django.utils import timezone

from jobs.active.history import retention
from jobs.pages.date_ranges import (
    DAY,
    DateMenu,
    DateRange,
    day_of,
    end_of,
    month_of,
    start_of,
    today,
)
from jobs.usage.models import AccountedDay

# Accounting that was read this lately is given as it is, and nothing is added for the time since.
RECENT = timedelta(minutes=15)


@dataclass(frozen=True)
class Period:
    """Whole days, or a length of time that ends now."""

    first: date
    last: date
    start: datetime
    end: datetime  # It is never in the future.
    name: str = ""  # Only a length of time has one.

    @classmethod
    def of_days(cls, first: date, last: date) -> Self:
        return cls(first, last, start_of(first), min(end_of(last), timezone.now()))

    @classmethod
    def of_length(cls, length: timedelta, name: str) -> Self:
        now = timezone.now()
        return cls(day_of(now - length), day_of(now), now - length, now, name)

    @classmethod
    def of_range(cls, dates: DateRange) -> Self:
        """Return the range's days. By default it ends today, and has the last twelve months."""
        last = dates.last or max(today(), dates.first or date.min)
        return cls.of_days(dates.first or month_of(last, -11), last)

    @property
    def menu(self) -> DateMenu:
        return DateMenu.of(self.first, self.last, self.name)

    @property
    def months(self) -> list[date]:
        """Return the first day of each month that the period has reached."""
        last = min(self.last, today())
        count = 12 * (last.year - self.first.year) + last.month - self.first.month + 1
        return [month_of(self.first, later_by) for later_by in range(count)]


class Source(Enum):
    ACCOUNTING = auto()
    OWN_RECORDS = auto()  # The queue and History.
    NONE = auto()


@dataclass(frozen=True)
class Part:
    start: datetime
    end: datetime
    source: Source

    @property
    def first(self) -> date:
        return day_of(self.start)

    @property
    def last(self) -> date:
        return day_of(max(self.start, self.end - timedelta(microseconds=1)))

    def by_month(self) -> Iterator[Self]:
        start = self.start
        while (next_month := start_of(month_of(day_of(start), 1))) < self.end:
            yield replace(self, start=start, end=next_month)
            start = next_month
        yield replace(self, start=start)


def parts_of(period: Period, cluster_id: str, *, is_everyones: bool) -> list[Part]:
    """Divide the period between accounting, where it has been read, and Jobdeck's own records."""
    first = period.first if period.start == start_of(period.first) else period.first + DAY
    days = AccountedDay.objects.filter(cluster=cluster_id, day__range=(first, period.last))
    if is_everyones:
        days = days.filter(is_everyones=True)
    parts: list[Part] = []
    reached = period.start
    for day, read_at in days.order_by("day").values_list("day", "read_at"):
        start = start_of(day)
        if start > reached or not parts:
            parts += _without_accounting(reached, start)
        else:
            start = parts.pop().start
        reached = min(end_of(day), read_at)
        parts.append(Part(start, reached, Source.ACCOUNTING))
    if parts and timezone.now() - reached < RECENT:
        return parts
    return [*parts, *_without_accounting(reached, period.end)]


def _without_accounting(start: datetime, end: datetime) -> Iterator[Part]:
    kept_since = min(max(start, retention.kept_since()), end)
    if start < kept_since:
        yield Part(start, kept_since, Source.NONE)
    if start <= kept_since < end:
        yield Part(kept_since, end, Source.OWN_RECORDS)
