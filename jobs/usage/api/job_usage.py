"""The API's route for a job's CPU and memory use over time, node by node."""

from typing import Literal

import numpy as np
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, JsonResponse
from ninja import Field, Router, Schema

from jobs.active.access.viewer import Viewer
from jobs.active.entries import lookup
from jobs.pages.responses import UserRequest
from jobs.usage.reports import job_usage
from jobs.usage.reports.job_usage import Measurements, UsageScope
from jobs.usage.series import as_list

router = Router(tags=["queue"])
SCOPES = {UsageScope.JOB: "job", UsageScope.NODE: "node", UsageScope.REPORTED: "reported"}


class NodeUsageOut(Schema):
    name: str
    scope: Literal["job", "node", "reported"] = Field(
        description="The job's own share, the whole node, or that by the scheduler's slow figures"
    )
    time: list[float] = Field(description="Seconds since the epoch")
    cpu_cores: list[float | None]
    memory_bytes: list[float | None]


class UsageOut(Schema):
    nodes: list[NodeUsageOut]
    total: NodeUsageOut | None = Field(
        description="The job's own, where nodes cannot be told apart"
    )


@router.get("queue/{cluster}/{id}/usage", response=UsageOut)
def get_usage(request: UserRequest, cluster: str, id: str) -> HttpResponse:
    viewer = Viewer(request.user)
    if not viewer.sees_usage_of(entry := lookup.find(viewer, cluster, id)):
        raise PermissionDenied("On this cluster, only a job's owner sees what it uses.")
    usage = job_usage.read(entry, viewer.clusters[cluster])
    measurements = Measurements(usage.share, UsageScope.JOB) if len(usage.share) else usage.whole
    total = _node_fields(Measurements(usage.total, UsageScope.JOB))[0] if len(usage.total) else None
    # The response bypasses the schema, which would validate each of a hundred thousand numbers.
    return JsonResponse({"nodes": _node_fields(measurements), "total": total})


def _node_fields(measurements: Measurements) -> list[dict[str, object]]:
    """Return the fields of `NodeUsageOut` for each node of the measurements."""
    series = measurements.series
    times, cores, memory = series.with_gaps(series.means("cpu_cores"), series.means("memory_bytes"))
    shared = {"scope": SCOPES[measurements.scope], "time": np.round(times).astype(int).tolist()}
    return [
        {"name": name, **shared, "cpu_cores": node_cores, "memory_bytes": node_memory}
        for name, node_cores, node_memory in zip(
            series.keys, as_list(cores.T), as_list(memory.T, 0), strict=True
        )
    ]
