"""A job's charts, as a fragment that Active Jobs and My Jobs embed."""

import numpy as np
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
from jobs.usage.views.chart_data import chart_response
from scheduler.model.errors import NotFound

NODES_ON_PAGE = 8
NODES_IN_BRIEF = 4
LATE_SAMPLES_SECONDS = 180


def charts(request: UserRequest, key: int) -> HttpResponse:
    """Show a job's charts, or with `?chart` the data of one of them.

    `?brief` shows fewer, for a row of a table. `?fit` adds the fields of a form that copies the job
    with fitted requests.
    """
    viewer = Viewer(request.user)
    if (entry := viewer.visible().filter(key=key).first()) is None:
        raise NotFound("Jobdeck has not seen that job.")
    cluster = viewer.clusters[entry.cluster]
    if not viewer.sees_usage_of(entry):
        return render(request, "usage/job_hidden.html", {"cluster": cluster})
    visibility = viewer.visibility_on(cluster)
    usage = job_usage.read(entry, cluster)
    if "chart" in request.GET:
        node = request.GET["chart"].partition(":")[2]
        found = job_charts.for_node(usage, node) if node else job_charts.for_whole_job(usage)
        return chart_response(request, found, of=f"job {entry.scheduler_id}, {node or 'all nodes'}")

    is_brief, is_fitted = "brief" in request.GET, "fit" in request.GET
    # `fit` is removed, or the pager would carry it into the page's URL and on to another run.
    query = request.GET.copy()
    query.pop("fit", None)
    request.GET = query  # type: ignore[assignment]
    pages = Paginator(usage.outliers_first, NODES_IN_BRIEF if is_brief else NODES_ON_PAGE)
    page = pages.get_page(request.GET.get("page"))
    is_growing = (
        entry.is_active
        or (timezone.now() - entry.changed_at).total_seconds() < LATE_SAMPLES_SECONDS
    )
    lacks_own_samples = entry.is_running and viewer.owns(entry) and not len(usage.share)
    problem = usage.problem or (_sampling_problem(viewer, cluster) if lacks_own_samples else "")
    context = {
        "entry": entry,
        "usage": usage,
        "is_brief": is_brief,
        "problem": problem,
        "assessments": advice.assessments(usage),
        "comparisons": advice.comparisons(usage),
        "fit": advice.fitted_requests(usage) if is_fitted else None,
        "summary": list(job_charts.for_whole_job(usage)),
        "page": page,
        "nodes": [
            (
                node,
                job_charts.for_node(usage, node),
                monitoring.links(cluster, node, usage.start, usage.end),
            )
            for node in page
        ],
        "more_nodes": len(usage.nodes) - len(page),
        "sees_nodes": visibility.shows_nodes and (visibility.shows_everyone or entry.is_running),
        "refresh_seconds": min(max(sampling.interval(cluster), 2), 10) if is_growing else 0,
    }
    return render(request, "usage/job.html", context)


def peak_memory(request: UserRequest, key: int) -> HttpResponse:
    """Show the most memory that samples saw a job use, for when its scheduler does not say."""
    viewer, peak_bytes = Viewer(request.user), None
    entry = viewer.visible().filter(key=key).first()
    if entry and viewer.sees_usage_of(entry):
        usage = job_usage.read(entry, viewer.clusters[entry.cluster])
        own = usage.total if usage.total.has("memory_bytes") else usage.share
        if own.has("memory_bytes"):
            peak_bytes = round(float(np.nansum(own.highest("memory_bytes"))))
    return render(request, "usage/peak_memory.html", {"peak_bytes": peak_bytes})


def _sampling_problem(viewer: Viewer, cluster: Cluster) -> str:
    """Return the problem that the cluster's sampling has, if any.

    The source's own words may name other people and their jobs, so not every user is shown them.
    """
    found = SamplingStatus.objects.filter(cluster=cluster.id).values_list("problem", flat=True)
    problem = found.first() or ""
    if problem and not viewer.sees_everyone_on(cluster):
        return "Some figures could not be taken. The site's administrators can see why."
    return problem
