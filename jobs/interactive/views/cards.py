"""Gathers what a session's card shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.contrib.auth.models import User

from jobs.active.access.viewer import Viewer
from jobs.active.explanations import reasons
from jobs.active.explanations.reasons import Explanation
from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.interactive.models import AppSession, SessionState
from jobs.usage.reports import job_usage
from jobs.usage.reports.job_usage import JobUsage, UsageScope
from scheduler.notation.quantities import format_size

SPARKLINE_POINTS = 40
SPARKLINE_HEIGHT = 20


@dataclass(frozen=True)
class Gauge:
    text: str
    points: str  # These are for an SVG polyline, from zero to the request or the highest value.


@dataclass(frozen=True)
class Card:
    session: AppSession
    entry: QueueEntry | None = None
    why: Explanation | None = None  # why its job waits
    gauges: Sequence[Gauge] = ()
    has_shell: bool = False


def of_sessions(user: User, sessions: Sequence[AppSession]) -> list[Card]:
    viewer = Viewer(user)
    keys = [each.run.entry_key for each in sessions if each.run and not each.is_over]
    entries = viewer.visible().in_bulk(filter(None, keys))
    cards = []
    for session in sessions:
        if not (session.run and (entry := entries.get(session.run.entry_key))):
            cards.append(Card(session))
        elif entry.is_running:
            cluster = viewer.clusters[entry.cluster]
            gauges = _gauges(entry, cluster)
            cards.append(Card(session, entry, gauges=gauges, has_shell=cluster.has_shells_in_jobs))
        else:
            is_waiting = session.state is SessionState.QUEUED and entry.is_active
            cards.append(Card(session, entry, reasons.explain(entry) if is_waiting else None))
    return cards


def _gauges(entry: QueueEntry, cluster: Cluster) -> list[Gauge]:
    usage = job_usage.read(entry, cluster)
    found = (_gauge(usage, metric) for metric in ("cpu_cores", "memory_bytes", "gpus_busy"))
    return list(filter(None, found))


def _gauge(usage: JobUsage, metric: str) -> Gauge | None:
    """Show the job's own use. That of a whole node would be taken for the app's."""
    measured = usage.by_node(metric)
    series = measured.series if measured and measured.scope is UsageScope.JOB else usage.total
    by_node = series.means(metric)
    values = np.nansum(by_node[~np.isnan(by_node).all(axis=1)], axis=1)[-SPARKLINE_POINTS:]
    requested = usage.requested(metric)
    if not len(values) or (metric == "gpus_busy" and not requested):
        return None
    top = max(float(values.max()), requested or 0) or 1
    points = " ".join(
        f"{x},{SPARKLINE_HEIGHT * (1 - value / top):.1f}"
        for x, value in enumerate(values, start=SPARKLINE_POINTS + 1 - len(values))
    )
    if metric == "memory_bytes":
        of = f" of {format_size(int(requested))}" if requested else ""
        return Gauge(f"{format_size(int(values[-1]))}{of} memory", points)
    unit = ("core" if metric == "cpu_cores" else "GPU") + "s" * (requested != 1)
    return Gauge(f"{values[-1]:.1f}{f' of {requested:g}' if requested else ''} {unit}", points)
