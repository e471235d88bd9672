"""The bars on a cluster's page that show how much of each resource is allocated and used now."""

import math
from dataclasses import dataclass

from jobs.usage.charts import cluster_charts
from jobs.usage.series import Series
from scheduler.notation.quantities import format_count, format_size


@dataclass(frozen=True)
class Gauge:
    title: str
    total: str
    allocated: str
    used: str
    allocated_percent: int
    used_percent: int


def of_resources(series: Series) -> list[Gauge]:
    """Return a gauge for each resource that the cluster has, from the latest of its totals."""
    gauges = []
    for name, (title, _) in cluster_charts.RESOURCE_CHARTS.items():
        parts = ("", "_allocated", "_used")
        total, allocated, used = (float(series.means(name + part)[-1, 0]) for part in parts)
        if total > 0:
            gauges.append(
                Gauge(
                    title,
                    total=_amount(name, total),
                    allocated=_amount(name, allocated),
                    used=_amount(name, used),
                    allocated_percent=_percent(allocated / total),
                    used_percent=_percent(used / total),
                )
            )
    return gauges


def _percent(share: float) -> int:
    return 0 if math.isnan(share) else round(100 * share)


def _amount(resource: str, value: float) -> str:
    if math.isnan(value):
        return ""
    return format_size(round(value)) if resource == "memory" else format_count(value)
