"""The page with the report on a cluster, for its admins."""

from datetime import timedelta

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.history import retention
from jobs.active.views.parameters import parse_query
from jobs.clusters.config import registry
from jobs.pages.date_ranges import DAY, DateRange, today
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.usage.hours import totals
from jobs.usage.hours.periods import Period
from jobs.usage.hours.scopes import HoursFilters
from jobs.usage.hours.totals import By
from jobs.usage.reports import cluster_report

FIELDS: tuple[By, ...] = ("user", "group", "account")
# The values of `?range`, which counts back from now.
LENGTHS = {"hour": (timedelta(hours=1), "The last hour"), "day": (DAY, "The last 24 hours")}
DAYS = {"week": 7, "month": 30, "year": 365}


def report(request: UserRequest, cluster_id: str) -> HttpResponse:
    """Show the report. A personal portal's user may read it, as they see all its jobs anyway."""
    cluster, viewer = registry.get(cluster_id, request.user), Viewer(request.user)
    if settings.SITE and not viewer.is_admin:
        raise PermissionDenied("Only the site's administrators can read this report.")
    period = _chosen_period(request)
    field = next((each for each in FIELDS if each == request.GET.get("by")), FIELDS[0])
    hours = totals.add_up(viewer, HoursFilters(cluster=cluster.id), period, [field])
    shares = hours.by(field)
    page = Paginator(shares, cluster_report.MAX_ROWS).get_page(request.GET.get("page"))
    busy = cluster_report.percent_busy(cluster.id, field, list(page), period.start, period.end)
    kept_since = retention.kept_since()
    context = {
        "cluster": cluster,
        "period": period,
        "hours": hours,
        "field": field,
        "fields": FIELDS,
        "page": page,
        "shares": [(share, busy.get(share.value)) for share in page],
        "most_core_hours": shares[0].core_hours if shares else 0,
        "wasteful": cluster_report.wasteful_jobs(cluster.id, timezone.now()),
        "suspects": cluster_report.suspect_nodes(cluster.id, period.start, period.end),
        "history_since": kept_since if period.start < kept_since else None,
    }
    return page_or_fragment(request, "usage/reports/cluster_report", context)


def _chosen_period(request: UserRequest) -> Period:
    dates, name = parse_query(request, DateRange), request.GET.get("range", "")
    if dates.first or dates.last:
        return Period.of_range(dates)
    if name in LENGTHS:
        return Period.of_length(*LENGTHS[name])
    return Period.of_days(today() - (DAYS.get(name, DAYS["week"]) - 1) * DAY, today())
