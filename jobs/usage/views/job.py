"""A job's graphs, as a fragment that Active Jobs and My Jobs embed."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.clusters.config.cluster_config import Cluster
from jobs.pages.responses import UserRequest
from jobs.usage.charts import job_charts
from jobs.usage.models import SamplingStatus
from jobs.usage.reports import advice, job_usage, monitoring
from jobs.usage.samples import sampling
from jobs.usage.views.chart_data import one_chart
from scheduler.model.errors import NotFound

NODES_ON_PAGE = 8
NODES_IN_BRIEF = 4
LATE_SAMPLES_SECONDS = 180


def graphs(request: UserRequest, key: int) -> HttpResponse:
    """`?brief` is for a row of a table. `?fit` is for a form that copies the job."""
    viewer = Viewer(request.user)
    if (entry := viewer.visible().filter(key=key).first()) is None:
        raise NotFound("Jobdeck has not seen that job.")
    cluster = viewer.clusters[entry.cluster]
    if not viewer.sees_usage_of(entry):
        return render(request, "usage/job_hidden.html", {"cluster": cluster})
    shown = viewer.visibility_on(cluster)
    usage = job_usage.read(entry, cluster)
    if "chart" in request.GET:
        node = request.GET["chart"].partition(":")[2]
        found = job_charts.of_jobs_node(usage, node) if node else job_charts.of_whole_job(usage)
        return one_chart(request, found, of=f"job {entry.scheduler_id}, {node or 'all nodes'}")

    is_brief, is_fitted = "brief" in request.GET, "fit" in request.GET
    # The pager would carry it into the page's address, and from there to another run.
    query = request.GET.copy()
    query.pop("fit", None)
    request.GET = query  # type: ignore[assignment]
    pages = Paginator(usage.oddest_first, NODES_IN_BRIEF if is_brief else NODES_ON_PAGE)
    page = pages.get_page(request.GET.get("page"))
    is_growing = (
        entry.is_active
        or (timezone.now() - entry.changed_at).total_seconds() < LATE_SAMPLES_SECONDS
    )
    is_hindered = entry.is_running and viewer.owns(entry) and not len(usage.share)
    context = {
        "entry": entry,
        "usage": usage,
        "is_brief": is_brief,
        "problem": usage.problem or (_hindrance(viewer, cluster) if is_hindered else ""),
        "verdicts": advice.verdicts(usage),
        "comparisons": advice.comparisons(usage),
        "fit": advice.fit(usage) if is_fitted else None,
        "summary": list(job_charts.of_whole_job(usage)),
        "page": page,
        "nodes": [
            (
                node,
                job_charts.of_jobs_node(usage, node),
                monitoring.links(cluster, node, usage.start, usage.end),
            )
            for node in page
        ],
        "more_nodes": len(usage.nodes) - len(page),
        "sees_nodes": shown.shows_nodes and (shown.shows_everyone or entry.is_running),
        "refresh_seconds": min(max(sampling.interval(cluster), 2), 10) if is_growing else 0,
    }
    return render(request, "usage/job.html", context)


def _hindrance(viewer: Viewer, cluster: Cluster) -> str:
    """The source's own words may name other people and their jobs."""
    found = SamplingStatus.objects.filter(cluster=cluster.id).values_list("problem", flat=True)
    problem = found.first() or ""
    if problem and not viewer.sees_everyone_on(cluster):
        return "Some figures could not be taken. The site's administrators can see why."
    return problem
