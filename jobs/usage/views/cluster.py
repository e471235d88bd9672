"""A cluster's page: its usage now and over time, and a map of its nodes."""

from collections import defaultdict

from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse

from jobs.active.access.viewer import Viewer
from jobs.clusters.config import registry
from jobs.clusters.models import Node
from jobs.clusters.status import data_age, free_resources
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.usage.charts import cluster_charts, gauges, node_map
from jobs.usage.models import SamplingStatus, SeriesKind
from jobs.usage.samples import latest, storage
from jobs.usage.views.chart_data import chart_response
from jobs.usage.views.time_range import chosen_range
from scheduler.notation import hostlists

CURRENT_SECONDS = 600


def overview(request: UserRequest, cluster_id: str) -> HttpResponse:
    """Show the cluster's page, or with `?chart` the data of one of its charts."""
    viewer, cluster = Viewer(request.user), registry.get(cluster_id, request.user)
    visibility = viewer.visibility_on(cluster)
    time_range, queue = chosen_range(request, "day"), request.GET.get("queue", "")
    series = storage.read(cluster.id, SeriesKind.TOTALS, queue, time_range.start, time_range.end)
    subject = f"queue {queue}" if queue else "whole cluster"
    chart_arguments = (
        series.downsampled(time_range.step),
        time_range.start,
        time_range.end,
        subject,
    )
    charts = [
        *(cluster_charts.resource_charts(*chart_arguments) if visibility.shows_nodes else ()),
        *(cluster_charts.queue_charts(*chart_arguments) if visibility.shows_everyone else ()),
    ]
    if "chart" in request.GET:
        return chart_response(request, charts, of=cluster.title)

    all_nodes = list(visibility.nodes)
    nodes = [node for node in all_nodes if not queue or queue in node.queues]
    nodes.sort(key=lambda node: (len(node.name), node.name))
    used = latest.read(cluster.id, [node.name for node in nodes], time_range.end)
    sees_details = visibility.shows_everyone
    colouring = request.GET.get("colour", "")
    colouring = colouring if sees_details and colouring in node_map.COLOURINGS else "state"
    address = reverse("usage:cluster", args=[cluster.id]) + "nodes/" if sees_details else None
    is_current = len(series) and time_range.end - series.times[-1] < CURRENT_SECONDS
    sees_report = viewer.is_admin or not settings.SITE
    problem = SamplingStatus.objects.filter(cluster=cluster.id).values_list("problem", flat=True)
    healths = data_age.watch([cluster], viewer.statuses)
    outlook = visibility.outlook
    free_cores = free_resources.free_now(nodes, visibility.queues, outlook.claims)
    context = {
        "cluster": cluster,
        "healths": healths,
        "visibility": visibility,
        "outlook": outlook,
        "free_cores": [each for each in free_cores if queue in ("", each.queue)],
        "range": time_range,
        "queue": queue,
        "queues": sorted({queue, *(name for node in all_nodes for name in node.queues)} - {""}),
        "gauges": gauges.of_resources(series) if is_current and visibility.shows_nodes else [],
        "is_reported": used.is_reported,
        "charts": charts,
        "node_count": len(nodes),
        "map": node_map.draw(nodes, used, colouring, address),
        "colouring": colouring,
        "colourings": node_map.COLOURINGS if sees_details else {},
        "outages": _outages(nodes) if sees_details else [],
        "sees_report": sees_report,
        "problem": problem.first() if sees_report else "",
    }
    return page_or_fragment(request, "usage/cluster", context)


def _outages(nodes: list[Node]) -> list[tuple[str, str, str]]:
    """Return the nodes that are out of service as a hostlist for each state and reason."""
    groups = defaultdict(list)
    for node in nodes:
        if node.state in node_map.OUT_OF_SERVICE:
            groups[node.state, node.reason].append(node.name)
    return [(hostlists.fold(names), *why) for why, names in sorted(groups.items())]
