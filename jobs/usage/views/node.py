"""One node: its graphs, its jobs now and its recent jobs."""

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
from jobs.usage.models import Kind
from jobs.usage.reports import monitoring
from jobs.usage.reports.job_usage import Figures, Subject
from jobs.usage.samples import storage
from jobs.usage.views.chart_data import one_chart
from jobs.usage.views.time_range import Range, chosen_range
from scheduler.model.errors import NotFound
from scheduler.model.records import NodeState
from scheduler.notation import hostlists

RECENT = timedelta(days=7)
MOST_RECENT = 20
MOST_RUNNING = 500


def node(request: UserRequest, cluster_id: str, node_name: str) -> HttpResponse:
    viewer, cluster = Viewer(request.user), registry.get(cluster_id, request.user)
    shown = viewer.visibility_on(cluster)
    if not shown.shows_nodes:
        raise PermissionDenied(f"The scheduler of {cluster.title} hides its nodes from users.")
    found = shown.nodes.filter(name=node_name.replace("\0", " ")).first()
    if found is None:
        raise NotFound(f"{cluster.title} lists no node {node_name}.")
    visible = viewer.visible().filter(cluster=cluster.id)
    running = _on(found, periods.started(visible).order_by("started_at"), MOST_RUNNING)
    span = chosen_range(request, "day")
    if not shown.shows_everyone:
        if not running:
            raise PermissionDenied(
                "You can see a node here only while it runs a job that you can see."
            )
        found.reason = ""  # it may name a user or a job
        # What the node did before is other people's business.
        since = running[0].started_at or timezone.now()
        span = Range(span.name, max(span.start, since.timestamp()), span.end)

    figures, problem = _figures(cluster, found.name, span)
    sizes = {"cpu_cores": found.cpus, "memory_bytes": found.memory_bytes, "gpus_busy": found.gpus}
    made = (
        node_charts.of_node(
            figures, found.name, metric, span.start, span.end, sizes.get(metric), "in all"
        )
        for metric in node_charts.KINDS
    )
    charts = [chart for chart in made if chart]
    if "chart" in request.GET:
        return one_chart(request, charts, of=found.name)
    context = {
        "cluster": cluster,
        "healths": data_age.watch([cluster], viewer.statuses),
        "node": found,
        "state": node_map.STATES[NodeState(found.state)],
        "range": span,
        "charts": charts,
        "problem": problem,
        "links": monitoring.links(cluster, found.name, span.start, span.end),
        "running": running,
        "recent": _on(found, periods.ended_since(visible, timezone.now() - RECENT), MOST_RECENT),
    }
    return page_or_fragment(request, "usage/node", context)


def _figures(cluster: Cluster, name: str, span: Range) -> tuple[Figures, str]:
    """From whichever source covers the most of the time, and the scheduler's only by far."""
    measured, reported = (
        storage.read(cluster.id, kind, name, span.start, span.end)
        for kind in (Kind.NODE, Kind.REPORTED)
    )
    past = monitoring.past_of(cluster, [name], span.start, span.end)
    if not isinstance(past, str) and past.spans.sum() >= 0.9 * measured.spans.sum():
        measured = past
    figures = Figures(measured.coarsened(span.step), Subject.NODE)
    if reported.spans[1:].sum() > 2 * measured.spans.sum() or not len(measured):
        figures = Figures(reported.coarsened(span.step), Subject.REPORTED)
    return figures, past if isinstance(past, str) else ""


def _on(node: Node, entries: QuerySet[QueueEntry], most: int) -> list[QueueEntry]:
    likely = entries.filter(search_text__contains=f" {node.name.casefold()} ")[: 2 * most]
    return list(
        islice((each for each in likely if node.name in hostlists.expand(each.nodes)), most)
    )
