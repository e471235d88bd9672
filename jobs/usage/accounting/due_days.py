"""Decides which days are to be read from a cluster's accounting.

Accounting can learn of a job late, as after an outage, and admins mend its records. So a day is
read again at growing intervals, until it is a month old.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from jobs.pages.date_ranges import DAY, day_of, end_of, start_of
from jobs.usage.models import AccountedDay, AccountingStatus

LOOK_BACK = timedelta(days=3653)
SETTLED_AFTER = timedelta(days=30)
SHORTEST_INTERVAL, LONGEST_INTERVAL = timedelta(minutes=10), timedelta(days=14)
# A day that is not over is read again this soon, if someone looks at it.
WATCHED_INTERVAL = timedelta(seconds=10)


@dataclass(frozen=True)
class Wanted:
    """The days, and whose jobs on them, that someone has a use for."""

    first: date = date.min
    last: date = date.max
    is_everyones: bool = True
    is_watched: bool = False


def first_readable(status: AccountingStatus, now: datetime) -> date:
    """Return the first day of which accounting is asked. It may have purged earlier jobs."""
    first = day_of(now - LOOK_BACK)
    return max(first, day_of(status.kept_since) + DAY) if status.kept_since else first


def of(status: AccountingStatus, wanted: Wanted, now: datetime) -> list[date]:
    """Return the wanted days that are due to be read, the latest first."""
    first, last = max(wanted.first, first_readable(status, now)), min(wanted.last, day_of(now))
    stored = AccountedDay.objects.filter(cluster=status.cluster, day__range=(first, last))
    if wanted.is_everyones and not status.why_private:
        stored = stored.filter(is_everyones=True)
    is_watched = wanted.is_watched and not is_resting(status, now)
    fresh = {
        day
        for day, start, read_at, due_at in stored.values_list("day", "start", "read_at", "due_at")
        if start == start_of(day)
        and (due_at is None or now < due_at)
        and not (is_watched and read_at < min(now - WATCHED_INTERVAL, end_of(day)))
    }
    days = (last - count * DAY for count in range((last - first).days + 1))
    return [day for day in days if day not in fresh]


def next_reading(day: date, read_at: datetime) -> datetime | None:
    age = read_at - end_of(day)
    if age > SETTLED_AFTER:
        return None
    return read_at + min(max(3 * age, SHORTEST_INTERVAL), LONGEST_INTERVAL)


def is_resting(status: AccountingStatus, now: datetime) -> bool:
    # A rest that ends too far ahead began before the clock was set back.
    return status.rest_until is not None and now < status.rest_until < now + timedelta(hours=1)
