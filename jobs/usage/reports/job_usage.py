"""All that was measured of one job, and which of it best answers each question."""

import time
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.usage.models import Kind
from jobs.usage.reports import monitoring
from jobs.usage.samples import retention, storage
from jobs.usage.series import Series
from scheduler.notation import hostlists

MOST_NODES_ASKED_FOR = 16  # for more, what the rounds stored is quicker than a query
MISSED_SECONDS = 600  # that better figures may lack before worse ones are shown instead


class Subject(Enum):
    """Whose use a figure is. The value is how a graph says so."""

    JOB = "this job"
    NODE = "whole node"
    REPORTED = "whole node, delayed"


@dataclass(frozen=True)
class Figures:
    series: Series
    subject: Subject


@dataclass(frozen=True)
class JobUsage:
    entry: QueueEntry
    nodes: tuple[str, ...]
    start: float
    end: float
    share: Series  # by node
    total: Series  # the job's own, if ever its nodes could not be told apart
    whole: Figures
    problem: str

    def by_node(self, metric: str, node: str = "") -> Figures | None:
        """The best figures for one node, or for all."""
        own, whole = Figures(self.share, Subject.JOB), self.whole
        place = self.share.columns.get(node) if node else slice(None)
        if place is None or not self.nodes:
            return None
        own_seconds, whole_seconds = (
            float(each.series.seconds_measured(metric)[place].mean()) for each in (own, whole)
        )
        if own_seconds and not _is_far_more(whole_seconds, own_seconds):
            return own
        return whole if whole_seconds else None

    def requested(self, metric: str) -> float | None:
        """In all. Schedulers do not list how that is spread over the nodes."""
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
    def oddest_first(self) -> list[str]:
        """Nodes that differ clearly from the job's usual one lead. The rest keep their order."""
        oddness = np.zeros(len(self.nodes))
        for metric, least in (("cpu_cores", 0.5), ("memory_bytes", 2**28)):
            if len(self.nodes) > 2 and (figures := self.by_node(metric)):
                averages = figures.series.averages(metric)
                usual = np.nanmedian(averages)
                distance = np.abs(averages - usual) / max(usual, least)
                oddness = np.maximum(oddness, np.nan_to_num(distance, nan=0.5))
        # Rounded, so that the order does not change at every refresh.
        order = np.argsort(-np.floor(oddness * 4), kind="stable")
        return [self.nodes[place] for place in order]


def _is_far_more(seconds: float, than: float) -> bool:
    return seconds > 2 * than + MISSED_SECONDS


def read(entry: QueueEntry, cluster: Cluster) -> JobUsage:
    nodes = hostlists.expand(entry.nodes) if entry.started_at else ()
    start, end = storage.lifetime(entry)
    end, points = min(end, time.time()), retention.most_points(len(nodes))
    share = storage.read_job(entry, Kind.SHARE)
    whole, problem = Figures(storage.read_job(entry, Kind.NODE), Subject.NODE), ""
    if len(nodes) <= MOST_NODES_ASKED_FOR or not len(whole.series):
        past = monitoring.past_of(cluster, nodes, start, end)
        if isinstance(past, str):
            problem = past
        elif past.spans.sum() >= 0.9 * whole.series.spans.sum():
            whole = Figures(past, Subject.NODE)
    measured_seconds = whole.series.spans.sum()
    if not measured_seconds or _is_far_more(end - start, measured_seconds):
        reported = storage.read_job(entry, Kind.REPORTED)
        if not measured_seconds or _is_far_more(reported.spans.sum(), measured_seconds):
            whole = Figures(reported, Subject.REPORTED)
    total = share.only([storage.ALL_NODES])
    return JobUsage(
        entry,
        nodes,
        start,
        end,
        share=share.only(nodes).at_most(points),
        total=(storage.total_of(share) if len(total) else total).at_most(points),
        whole=Figures(whole.series.at_most(points), whole.subject),
        problem=problem,
    )
