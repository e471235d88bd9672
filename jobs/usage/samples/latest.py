"""Reads what each node uses now, from the latest rounds of samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jobs.usage.models import SampleRound, SeriesKind
from jobs.usage.series import METRICS, Array

ROUNDS_LOOKED_AT = 3
CURRENT_FOR_SPANS = 3


@dataclass(frozen=True)
class LatestUsage:
    values: Array  # Indexed by node and then by metric.
    is_reported: bool  # Some values are the scheduler's delayed readings.

    def of(self, metric: str) -> Array:
        return self.values[:, METRICS.index(metric)]


def read(cluster_id: str, nodes: Sequence[str], now: float) -> LatestUsage:
    """Return each node's latest measured values, or the scheduler's where none was measured."""
    measured, reported = (
        _newest(cluster_id, kind, nodes, now) for kind in (SeriesKind.NODE, SeriesKind.REPORTED)
    )
    use_reported = np.isnan(measured) & ~np.isnan(reported)
    return LatestUsage(np.where(use_reported, reported, measured), bool(use_reported.any()))


def _newest(cluster_id: str, kind: SeriesKind, nodes: Sequence[str], now: float) -> Array:
    values = np.full((len(nodes), len(METRICS)), math.nan)
    rounds = SampleRound.objects.filter(cluster=cluster_id, kind=kind).order_by("-end")
    for stored in rounds[:ROUNDS_LOOKED_AT]:
        series = stored.series.only(nodes)
        if len(series) and now - series.times[-1] < max(CURRENT_FOR_SPANS * series.spans[-1], 90):
            values = np.where(np.isnan(values), series.mean[-1], values)
    return values
