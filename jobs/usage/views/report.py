"""The page with the report on a cluster, for its admins."""

from datetime import UTC, datetime

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse

from jobs.clusters.config import registry
from jobs.clusters.users import access
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.usage.reports import cluster_report
from jobs.usage.views.time_range import chosen_range

FIELDS = ("user", "group", "account")


def report(request: UserRequest, cluster_id: str) -> HttpResponse:
    """Show the report. A personal portal's user may read it, as they see all its jobs anyway."""
    cluster = registry.get(cluster_id, request.user)
    if settings.SITE and not access.is_admin(request.user):
        raise PermissionDenied("Only the site's administrators can read this report.")
    time_range = chosen_range(request, "week")
    start, end = (datetime.fromtimestamp(each, UTC) for each in (time_range.start, time_range.end))
    field = request.GET["by"] if request.GET.get("by") in FIELDS else "user"
    shares = cluster_report.usage_by(cluster.id, field, start, end)
    context = {
        "cluster": cluster,
        "range": time_range,
        "field": field,
        "fields": FIELDS,
        "page": Paginator(shares, cluster_report.MAX_ROWS).get_page(request.GET.get("page")),
        "most_core_hours": shares[0].core_hours if shares else 0,
        "wasteful": cluster_report.wasteful_jobs(cluster.id, end),
        "suspects": cluster_report.suspect_nodes(cluster.id, start),
    }
    return page_or_fragment(request, "usage/reports/cluster_report", context)
