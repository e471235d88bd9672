"""Ranges of dates, as History, the reports and the API take them in `from` and `to`.

A day is one of this machine's time zone, which `TZ` sets, so that everyone gets the same totals.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self

from django.utils import timezone
from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from scheduler.model.errors import Refused

DAY = timedelta(days=1)
EARLIEST, LATEST = date(1900, 1, 1), date(2999, 12, 31)


def zone_name() -> str:
    _, is_named, name = os.path.realpath("/etc/localtime").partition("/zoneinfo/")
    named = os.environ.get("TZ") or (name if is_named else time.tzname[0])
    return named.removeprefix(":").removeprefix("Etc/")


def day_of(moment: datetime) -> date:
    return moment.astimezone().date()


def today() -> date:
    return day_of(timezone.now())


def start_of(day: date) -> datetime:
    return datetime.combine(day, datetime.min.time()).astimezone(UTC)


def end_of(day: date) -> datetime:
    return start_of(day + DAY)


def month_of(day: date, later_by: int = 0) -> date:
    """Return the first day of the day's month, or of a month that is `later_by` months later."""
    year, month = divmod(12 * day.year + day.month - 1 + later_by, 12)
    return date(year, month + 1, 1)


def in_words(first: date | None, last: date | None) -> str:
    since, until = (day and f"{day.day} {day:%b %Y}" for day in (first, last))
    if since and until:
        return since if first == last else f"{since} to {until}"
    return f"Since {since}" if since else f"Until {until}" if until else "Any date"


class DateRange(BaseModel, frozen=True):
    """The days from `first` to `last`, both included. Either end may be open."""

    first: date | None = Field(default=None, alias="from", description="The first day")
    last: date | None = Field(default=None, alias="to", description="The last day, included")

    @field_validator("first", "last", mode="before")
    @classmethod
    def _is_a_date(cls, given: Any, info: ValidationInfo) -> date | None:
        if not given:
            return None
        with suppress(ValueError):
            if EARLIEST <= (day := date.fromisoformat(str(given))) <= LATEST:
                return day
        name = "from" if info.field_name == "first" else "to"
        raise Refused(
            f"“{name}” must be a date between the years {EARLIEST.year} and {LATEST.year}, such as "
            f"2026-03-31, without a time. It is “{str(given)[:40]}”."
        )

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.first and self.last and self.last < self.first:
            raise Refused(
                f"The range ends on {self.last}, before it begins on {self.first}. Swap the dates."
            )
        return self


@dataclass(frozen=True)
class Preset:
    name: str
    first: date
    last: date


def presets(day: date) -> list[Preset]:
    """Return the ranges that are offered on this day."""
    month, year = month_of(day), date(day.year, 1, 1)
    return [
        Preset("Today", day, day),
        Preset("Last 7 days", day - 6 * DAY, day),
        Preset("Last 30 days", day - 29 * DAY, day),
        Preset("This month", month, day),
        Preset("Last month", month_of(day, -1), month - DAY),
        Preset("Last 12 months", month_of(day, -11), day),
        Preset("This year", year, day),
        Preset("Last year", month_of(year, -12), year - DAY),
    ]


@dataclass(frozen=True)
class DateMenu:
    """What pages/date_menu.html shows."""

    first: date | None
    last: date | None
    today: date
    zone: str
    name: str = ""  # It stands in for the dates, if the range is not one of whole days.

    @classmethod
    def of(cls, first: date | None, last: date | None, name: str = "") -> Self:
        return cls(first, last, today(), zone_name(), name)

    @property
    def label(self) -> str:
        return self.name or in_words(self.first, self.last)

    @property
    def presets(self) -> list[Preset]:
        return presets(self.today)
