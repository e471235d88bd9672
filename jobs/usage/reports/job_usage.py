"""Reads everything that was measured of one job, and picks the best source for each metric."""

import time
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.usage.models import SeriesKind
from jobs.usage.reports import monitoring
from jobs.usage.samples import retention, storage
from jobs.usage.series import Series
from scheduler.notation import hostlists

# For a job with more nodes, the stored samples are quicker to read than the site's monitoring.
MAX_NODES_FROM_MONITORING = 16
# The time that a better source may lack before a worse but more complete one is shown.
MISSED_SECONDS = 600


class UsageScope(Enum):
    """What a measurement covers. The value is the label that a chart shows."""

    JOB = "this job"
    NODE = "whole node"
    REPORTED = "whole node, delayed"


@dataclass(frozen=True)
class Measurements:
    """A series, and whether it is of the job itself or of its whole nodes."""

    series: Series
    scope: UsageScope


@dataclass(frozen=True)
class JobUsage:
    """The measurements of one job, from its start until its end or until now."""

    entry: QueueEntry
    nodes: tuple[str, ...]
    start: float
    end: float
    share: Series  # The job's own usage on each node.
    total: Series  # The job's own usage in all, if at any time it was not measured by node.
    whole: Measurements  # The usage of the whole nodes, other jobs included.
    problem: str  # Why the site's monitoring did not answer, if it did not.

    def by_node(self, metric: str, node: str = "") -> Measurements | None:
        """Return the best measurements of a metric for one node, or for all if none is named."""
        own, whole = Measurements(self.share, UsageScope.JOB), self.whole
        column = self.share.columns.get(node) if node else slice(None)
        if column is None or not self.nodes:
            return None
        own_seconds, whole_seconds = (
            float(each.series.seconds_measured(metric)[column].mean()) for each in (own, whole)
        )
        if own_seconds and not _is_far_more(whole_seconds, own_seconds):
            return own
        return whole if whole_seconds else None

    def requested(self, metric: str) -> float | None:
        """Return how much the job requested in all.

        Schedulers do not list how a request is spread over the nodes.
        """
        entry = self.entry
        asked = {
            "cpu_cores": entry.cpus,
            "memory_bytes": entry.memory_bytes,
            "gpus_busy": entry.gpus,
        }
        return asked.get(metric) or None

    def requested_per_node(self, metric: str) -> float | None:
        total = self.requested(metric)
        return total / len(self.nodes) if total and self.nodes else None

    @cached_property
    def outliers_first(self) -> list[str]:
        """Return the nodes, with those first that differ clearly from the job's median node.

        The other nodes keep their order.
        """
        deviation = np.zeros(len(self.nodes))
        for metric, minimum in (("cpu_cores", 0.5), ("memory_bytes", 2**28)):
            if len(self.nodes) > 2 and (measurements := self.by_node(metric)):
                averages = measurements.series.averages(metric)
                median = np.nanmedian(averages)
                distance = np.abs(averages - median) / max(median, minimum)
                deviation = np.maximum(deviation, np.nan_to_num(distance, nan=0.5))
        # Rounded, so that the order does not change at every refresh.
        order = np.argsort(-np.floor(deviation * 4), kind="stable")
        return [self.nodes[position] for position in order]


def _is_far_more(seconds: float, than: float) -> bool:
    return seconds > 2 * than + MISSED_SECONDS


def read(entry: QueueEntry, cluster: Cluster) -> JobUsage:
    """Read a job's stored samples, and its nodes' history from the site's monitoring if any."""
    nodes = hostlists.expand(entry.nodes) if entry.started_at else ()
    start, end = storage.lifetime(entry)
    end, points = min(end, time.time()), retention.max_points(len(nodes))
    share = storage.read_job(entry, SeriesKind.SHARE)
    whole, problem = Measurements(storage.read_job(entry, SeriesKind.NODE), UsageScope.NODE), ""
    if len(nodes) <= MAX_NODES_FROM_MONITORING or not len(whole.series):
        past = monitoring.node_history(cluster, nodes, start, end)
        if isinstance(past, str):
            problem = past
        elif past.spans.sum() >= 0.9 * whole.series.spans.sum():
            whole = Measurements(past, UsageScope.NODE)
    measured_seconds = whole.series.spans.sum()
    if not measured_seconds or _is_far_more(end - start, measured_seconds):
        reported = storage.read_job(entry, SeriesKind.REPORTED)
        if not measured_seconds or _is_far_more(reported.spans.sum(), measured_seconds):
            whole = Measurements(reported, UsageScope.REPORTED)
    total = share.only([storage.ALL_NODES])
    return JobUsage(
        entry,
        nodes,
        start,
        end,
        share=share.only(nodes).at_most(points),
        total=(storage.total_of(share) if len(total) else total).at_most(points),
        whole=Measurements(whole.series.at_most(points), whole.scope),
        problem=problem,
    )
