"""The span of time, such as the last day or week, that a page's charts and reports cover."""

import time
from dataclasses import dataclass

from django.http import HttpRequest

POINTS = 300
RANGES = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400, "year": 365 * 86400}


@dataclass(frozen=True)
class TimeRange:
    name: str
    start: float
    end: float
    choices = tuple(RANGES)

    @property
    def step(self) -> float:
        """Return the seconds between the points of a chart of this range."""
        return (self.end - self.start) / POINTS


def chosen_range(request: HttpRequest, default: str) -> TimeRange:
    """Return the range that `?range` names, or else the default one. It ends now."""
    name = request.GET.get("range", "")
    name, now = name if name in RANGES else default, time.time()
    return TimeRange(name, now - RANGES[name], now)
