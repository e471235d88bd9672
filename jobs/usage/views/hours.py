"""The page of core and GPU hours, and its CSV file."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.views.decorators.http import require_POST
from pydantic import BaseModel

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.lists import export
from jobs.active.views.parameters import PAGE_SIZE, Number, parse_query
from jobs.pages import date_ranges
from jobs.pages.responses import UserRequest, done, page_or_fragment
from jobs.usage.accounting import reading
from jobs.usage.charts import hours_chart
from jobs.usage.charts.hours_chart import Measure
from jobs.usage.hours import totals
from jobs.usage.hours.periods import Period
from jobs.usage.hours.scopes import HoursFilters
from jobs.usage.hours.totals import By, Hours, Total

TABLES = {
    "user": "User",
    "account": "Account",
    "group": "Unix group",
    "month": "Month",
    "user-month": "User and month",
}
MEASURES = {"core_hours": "Core-hours", "gpu_hours": "GPU-hours"}


class Layout(BaseModel):
    by: By | Literal["user-month"] = "user"
    measure: Measure = "core_hours"
    page: Number = 1

    @property
    def fields(self) -> list[By]:
        return ["user", "month"] if self.by == "user-month" else [self.by]


def _filters(request: UserRequest) -> HoursFilters:
    filters = parse_query(request, HoursFilters)
    # A personal portal reads everyone's accounting only if its user asks for that.
    is_own = not (settings.SITE or request.GET.get("scope"))
    return filters.model_copy(update={"scope": "mine"}) if is_own else filters


def page(request: UserRequest) -> HttpResponse:
    viewer, filters, layout = Viewer(request.user), _filters(request), parse_query(request, Layout)
    period = Period.of_range(filters)
    charted: By = "user" if layout.by == "month" else layout.fields[0]
    hours = totals.add_up(viewer, filters, period, [charted, "month"])
    rows = hours.by(layout.fields[0])
    if layout.by != "month":
        rows.sort(key=lambda each: -getattr(each, layout.measure))
    months = _months_to_show(period, hours)
    context: dict[str, Any] = {
        "filters": filters,
        "layout": layout,
        "period": period,
        "hours": hours,
        "total": hours.total,
        "clusters": list(viewer.clusters.values()),
        "sees_everyone": viewer.is_admin or not settings.SITE,
        "may_read_again": bool(hours.sources) and (viewer.is_admin or not settings.SITE),
        "led": sorted({each.name for each in hours.led}),
        "tables": TABLES,
        "heading": TABLES[layout.fields[0]],
        "measures": MEASURES,
        "measure_name": MEASURES[layout.measure],
        "months": months,
        "charted": TABLES[charted],
        "chart": hours_chart.of(hours, charted, layout.measure, months),
        "page": (shown := Paginator(rows, PAGE_SIZE).get_page(layout.page)),
        "most_core_hours": max((each.core_hours for each in rows), default=0),
    }
    if layout.by == "user-month":
        context["grid"] = _grid(hours, list(shown), months, layout.measure)
    return page_or_fragment(request, "usage/hours/hours", context)


def _months_to_show(period: Period, hours: Hours) -> list[date]:
    """Return the period's months. A period of years is shown from its first month with a job."""
    months, first = period.months, min((row.names["month"] for row in hours.rows), default="9")
    return months if len(months) <= 24 else [each for each in months if f"{each:%Y-%m}" >= first]


def _grid(
    hours: Hours, users: Sequence[Total], months: Sequence[date], measure: Measure
) -> list[tuple[str, float, list[float]]]:
    """Return each user's name, their hours in all, and their hours in each month."""
    cells = defaultdict(float, {e.values: getattr(e, measure) for e in hours.by("user", "month")})
    names = [f"{month:%Y-%m}" for month in months]
    return [
        (user.value, getattr(user, measure), [cells[user.value, month] for month in names])
        for user in users
    ]


def as_csv(request: UserRequest) -> HttpResponseBase:
    """Return the whole table. If the totals may be short, a last column says why."""
    filters, layout = _filters(request), parse_query(request, Layout)
    period = Period.of_range(filters)
    hours = totals.add_up(Viewer(request.user), filters, period, layout.fields)
    found = hours.by(*layout.fields)
    if layout.by == "user-month":
        found.sort(key=lambda each: each.values)
    warning = [" ".join(hours.warnings)] if hours.warnings else []
    if warning and not found:
        found = [Total(("",) * len(layout.fields))]
    days = (period.first, period.last, date_ranges.zone_name())
    headings = [*layout.fields, "jobs", "core_hours", "gpu_hours", "from", "to", "time_zone"]
    return export.as_file(
        f"hours-by-{layout.by}-{period.first}-to-{period.last}",
        [*headings, "warning"] if warning else headings,
        ([*e.values, e.jobs, e.core_hours, e.gpu_hours, *days, *warning] for e in found),
    )


@require_POST
@auditing.action("Read accounting again")
def read_again(request: UserRequest) -> HttpResponse:
    viewer, filters = Viewer(request.user), _filters(request)
    if settings.SITE and not viewer.is_admin:
        raise PermissionDenied("Only the site's administrators can have accounting read again.")
    period, clusters = Period.of_range(filters), totals.clusters_of(viewer, filters)
    for cluster in clusters:
        reading.read_again(cluster.id, period.first, period.last)
    names = ", ".join(cluster.id for cluster in clusters)
    auditing.done(detail=f"{names}: {period.first} to {period.last}")
    return done("These dates are being read again.")
