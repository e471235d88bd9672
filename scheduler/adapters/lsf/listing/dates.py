"""Reads LSF's dates, which have no year unless the programs honour LSB_DISPLAY_YEAR."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache

from scheduler.adapters.shared.times import MONTHS, utc_time

CLOCK_SKEW = timedelta(days=1)
YEARS_TRIED = 9  # there can be eight between two 29ths of February
ESTIMATE = "E"

_DATE = re.compile(
    rf"(?:[A-Z][a-z]{{2}} +)?(?P<month>{'|'.join(MONTHS)}) +(?P<day>[0-9]{{1,2}}) +"
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?"
    r"(?: +(?P<year>2[0-9]{3}))?(?: +(?P<letter>[A-Z]))?"
)


@lru_cache(maxsize=4096)
def past(text: str, before: datetime) -> datetime | None:
    """Return the last time up to `before` that fits the text, or None for an estimate or no date.

    Letters other than an estimate's mean nothing here: a finished job keeps the L of its run limit.
    """
    match = _DATE.fullmatch(text.strip())
    if not match or match["letter"] == ESTIMATE:
        return None
    latest = before + CLOCK_SKEW
    dates = _candidates(match, range(latest.year, latest.year - YEARS_TRIED, -1))
    return next((date for date in dates if match["year"] or date <= latest), None)


def expected(text: str, now: datetime) -> datetime | None:
    """Read an estimate, which may be overdue, in the year that brings it nearest to now."""
    match = _DATE.fullmatch(text.strip())
    dates = _candidates(match, range(now.year - 1, now.year + 2)) if match else ()
    return min(dates, key=lambda date: abs(date - now), default=None)


def _candidates(match: re.Match[str], years: Iterable[int]) -> Iterable[datetime]:
    day, hour, minute, second = (
        int(match[part] or 0) for part in ("day", "hour", "minute", "second")
    )
    for year in [int(match["year"])] if match["year"] else years:
        if date := utc_time(year, match["month"], day, hour, minute, second):
            yield date
