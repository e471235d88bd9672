"""The API's route for core and GPU hours by user, account or month."""

from datetime import date, datetime
from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.active.access.viewer import Viewer
from jobs.pages import date_ranges
from jobs.pages.pagination import Window, items
from jobs.pages.responses import UserRequest
from jobs.usage.hours import totals
from jobs.usage.hours.periods import Period
from jobs.usage.hours.scopes import HoursFilters
from jobs.usage.hours.totals import By

router = Router(tags=["clusters"])


class TotalOut(Schema):
    value: str = Field(description="The user, account or group, or a month such as 2026-03")
    jobs: int
    core_hours: float
    gpu_hours: float


class UsageReportOut(Schema):
    items: list[TotalOut]
    count: int
    first: date = Field(serialization_alias="from")
    last: date = Field(serialization_alias="to")
    time_zone: str
    counted_until: datetime
    warnings: list[str] = Field(description="Each says in what way the totals may be short")
    is_reading: bool = Field(description="Whether asking again soon will give newer totals")


@router.get("usage-report", response=UsageReportOut, by_alias=True)
def get_usage_report(
    request: UserRequest, filters: Query[HoursFilters], window: Query[Window], by: By = "user"
) -> Any:
    period = Period.of_range(filters)
    hours = totals.add_up(Viewer(request.user), filters, period, [by])
    return items(hours.by(by), window) | {
        "first": period.first,
        "last": period.last,
        "time_zone": date_ranges.zone_name(),
        "counted_until": hours.counted_until or period.end,
        "warnings": hours.warnings,
        "is_reading": hours.is_reading,
    }
