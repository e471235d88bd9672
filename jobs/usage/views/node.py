"""A node's page: its charts, the jobs that run on it and those that recently did."""

from datetime import timedelta
from itertools import islice

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.entries import periods
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Node
from jobs.clusters.status import data_age
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.usage.charts import node_charts, node_map
from jobs.usage.models import SeriesKind
from jobs.usage.reports import monitoring
from jobs.usage.reports.job_usage import Measurements, UsageScope
from jobs.usage.samples import storage
from jobs.usage.views.chart_data import chart_response
from jobs.usage.views.time_range import TimeRange, chosen_range
from scheduler.model.errors import NotFound
from scheduler.model.records import NodeState
from scheduler.notation import hostlists

RECENT = timedelta(days=7)
MAX_RECENT_JOBS = 20
MAX_RUNNING_JOBS = 500


def node(request: UserRequest, cluster_id: str, node_name: str) -> HttpResponse:
    """Show the node's page, or with `?chart` the data of one of its charts."""
    viewer, cluster = Viewer(request.user), registry.get(cluster_id, request.user)
    visibility = viewer.visibility_on(cluster)
    if not visibility.shows_nodes:
        raise PermissionDenied(f"The scheduler of {cluster.title} hides its nodes from users.")
    found = visibility.nodes.filter(name=node_name.replace("\0", " ")).first()
    if found is None:
        raise NotFound(f"{cluster.title} lists no node {node_name}.")
    visible = viewer.visible().filter(cluster=cluster.id)
    running = _jobs_on(
        found, periods.on_nodes_now(visible).order_by("started_at"), MAX_RUNNING_JOBS
    )
    time_range = chosen_range(request, "day")
    if not visibility.shows_everyone:
        if not running:
            raise PermissionDenied(
                "You can see a node here only while it runs a job that you can see."
            )
        found.reason = ""  # it may name a user or a job
        # The node's usage before the first job that the user can see is other people's business.
        since = running[0].started_at or timezone.now()
        time_range = TimeRange(
            time_range.name, max(time_range.start, since.timestamp()), time_range.end
        )

    measurements, problem = _read_measurements(cluster, found.name, time_range)
    sizes = {"cpu_cores": found.cpus, "memory_bytes": found.memory_bytes, "gpus_busy": found.gpus}
    made = (
        node_charts.metric_chart(
            measurements,
            found.name,
            metric,
            time_range.start,
            time_range.end,
            sizes.get(metric),
            "in all",
        )
        for metric in node_charts.METRIC_CHARTS
    )
    charts = [chart for chart in made if chart]
    if "chart" in request.GET:
        return chart_response(request, charts, of=found.name)
    context = {
        "cluster": cluster,
        "healths": data_age.watch([cluster], viewer.statuses),
        "node": found,
        "state": node_map.STATES[NodeState(found.state)],
        "range": time_range,
        "charts": charts,
        "problem": problem,
        "links": monitoring.links(cluster, found.name, time_range.start, time_range.end),
        "running": running,
        "recent": _jobs_on(
            found, periods.ended_since(visible, timezone.now() - RECENT), MAX_RECENT_JOBS
        ),
    }
    return page_or_fragment(request, "usage/node", context)


def _read_measurements(
    cluster: Cluster, name: str, time_range: TimeRange
) -> tuple[Measurements, str]:
    """Return the node's measurements, and the problem if the site's monitoring did not answer.

    They come from the source that covers most of the time. The scheduler's delayed readings are
    used only if they cover far more of it.
    """
    measured, reported = (
        storage.read(cluster.id, kind, name, time_range.start, time_range.end)
        for kind in (SeriesKind.NODE, SeriesKind.REPORTED)
    )
    past = monitoring.node_history(cluster, [name], time_range.start, time_range.end)
    if not isinstance(past, str) and past.spans.sum() >= 0.9 * measured.spans.sum():
        measured = past
    measurements = Measurements(measured.downsampled(time_range.step), UsageScope.NODE)
    if reported.spans[1:].sum() > 2 * measured.spans.sum() or not len(measured):
        measurements = Measurements(reported.downsampled(time_range.step), UsageScope.REPORTED)
    return measurements, past if isinstance(past, str) else ""


def _jobs_on(node: Node, entries: QuerySet[QueueEntry], limit: int) -> list[QueueEntry]:
    """Return up to `limit` of the entries that ran on the node."""
    likely = entries.filter(search_text__contains=f" {node.name.casefold()} ")[: 2 * limit]
    return list(
        islice((each for each in likely if node.name in hostlists.expand(each.nodes)), limit)
    )
