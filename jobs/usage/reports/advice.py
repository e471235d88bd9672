"""Assesses a job's usage in words, and suggests what to request next time.

Measurements of a whole node include other jobs, so they can prove only that the job used little.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jobs.usage.reports.job_usage import JobUsage, UsageScope
from jobs.usage.series import Series
from scheduler.model.states import State
from scheduler.notation.quantities import format_count, format_duration, format_size

MIN_POINTS = 3
MIN_MEASURED_SHARE = 0.5  # The share of the job's time that must have been measured.
WARM_UP_SECONDS = 60
# The scheduler's first readings of a node date from before the job began.
REPORTED_WARM_UP_SECONDS = 1800
MAX_NAMED_NODES = 3
MEMORY_STEP = 2**27


@dataclass(frozen=True)
class Assessment:
    """A sentence above a job's charts that sums them up, such as “Used 1 of 16 cores.”"""

    text: str
    is_warning: bool = True


@dataclass(frozen=True)
class ResourceUse:
    """How much of one resource a job used."""

    average: float  # The average over time, summed over all nodes.
    peak_share: float  # The peak as a share of the request.
    # If true, `peak_share` compares the busiest node with an even part of the request. Otherwise it
    # compares the whole job with the whole request.
    is_per_node: bool
    node_peak: float  # The highest value on any node.
    is_exact: bool  # If false, the values are of whole nodes, and so are upper bounds.


def resource_use(usage: JobUsage, metric: str) -> ResourceUse | None:
    """Return the job's use of a resource, or None unless every node was measured long enough."""
    requested = usage.requested(metric)
    is_starting = usage.entry.is_active and usage.end - usage.start < WARM_UP_SECONDS
    if not requested or is_starting or usage.entry.state == State.SUSPENDED:
        return None
    # Where a total was stored, the values by node lack that time, and perhaps the peak.
    own = usage.total if usage.total.has(metric) else usage.share
    candidates = [(own, True)]
    # The scheduler's reading of memory can be too low, so it is no upper bound.
    is_settled = metric == "cpu_cores" and usage.end - usage.start >= REPORTED_WARM_UP_SECONDS
    if usage.whole.scope is UsageScope.NODE or is_settled:
        candidates.append((usage.whole.series, False))
    for series, is_exact in candidates:
        if _covers(usage, series, metric):
            peaks = series.highest(metric)
            busiest = float(peaks.max())
            share = busiest * len(peaks) / requested
            # A higher share shows that the request is not spread evenly over the nodes.
            is_per_node = len(peaks) == len(usage.nodes) and share <= 1.05
            return ResourceUse(
                average=float(series.averages(metric).sum()),
                peak_share=share if is_per_node else float(peaks.sum()) / requested,
                is_per_node=is_per_node,
                node_peak=busiest,
                is_exact=is_exact,
            )
    return None


def _covers(usage: JobUsage, series: Series, metric: str) -> bool:
    """Tell whether every node has enough samples, over enough of the job's time, to judge by."""
    known = ~np.isnan(series.means(metric))
    if not series.keys or known.sum(axis=0).min() < MIN_POINTS:
        return False
    least = MIN_MEASURED_SHARE * (usage.end - usage.start - 2)
    return bool(series.seconds_measured(metric).min() >= least)


def assessments(usage: JobUsage) -> list[Assessment]:
    """Return what is worth saying about the job's cores, idle nodes, memory and GPUs."""
    return [
        *_assess_cores(usage),
        *_assess_idle_nodes(usage),
        *_assess_memory(usage),
        *_assess_gpus(usage),
    ]


def _assess_cores(usage: JobUsage) -> Iterator[Assessment]:
    cores, use = usage.entry.cpus, resource_use(usage, "cpu_cores")
    if not (cores and use):
        return
    amount = f"{'' if use.is_exact else 'at most '}{format_count(use.average)}"
    if cores == 1 and use.average < 0.2:
        yield Assessment("Its core was idle most of the time.")
    elif use.average <= 0.6 * cores and cores - use.average >= 0.9:
        yield Assessment(f"Used {amount} of {cores:,} cores.")
    elif use.is_exact and use.average > 1.25 * cores:
        yield Assessment(f"Used {amount} cores, though it asked for {cores:,}.")
    elif use.is_exact and use.average >= 0.8 * cores:
        which = "core" if cores == 1 else f"{cores:,} cores"
        yield Assessment(
            f"Kept its {which} {min(use.average / cores, 1):.0%} busy.", is_warning=False
        )


def _assess_idle_nodes(usage: JobUsage) -> Iterator[Assessment]:
    measurements, asked = usage.by_node("cpu_cores"), usage.requested_per_node("cpu_cores")
    if not (measurements and asked and resource_use(usage, "cpu_cores")):
        return
    if measurements.scope is UsageScope.REPORTED or not _covers(
        usage, measurements.series, "cpu_cores"
    ):
        return
    averages = measurements.series.averages("cpu_cores")
    is_idle = averages < min(0.25, 0.05 * averages.max())
    if is_idle.any() and averages[~is_idle].min() >= min(0.5 * asked, 0.5):
        idle = [node for node, flag in zip(usage.nodes, is_idle, strict=True) if flag]
        more = f" and {len(idle) - MAX_NAMED_NODES:,} more" if len(idle) > MAX_NAMED_NODES else ""
        others = "the other was" if (~is_idle).sum() == 1 else "the others were"
        names = ", ".join(idle[:MAX_NAMED_NODES])
        yield Assessment(
            f"{names}{more} {'was' if len(idle) == 1 else 'were'} idle while {others} busy."
        )


def _assess_memory(usage: JobUsage) -> Iterator[Assessment]:
    asked, use = usage.entry.memory_bytes, resource_use(usage, "memory_bytes")
    if not (asked and use):
        return
    if use.is_exact and use.peak_share >= 0.9:
        yield Assessment(f"Peaked at {use.peak_share:.0%} of its memory.")
    elif use.peak_share < 0.25 and asked >= 2**31 and not usage.entry.is_active:
        amount = f"{'' if use.is_exact else 'no more than '}{use.peak_share:.0%}"
        amount = "under 1%" if use.peak_share < 0.01 else amount
        yield Assessment(
            f"Peaked at {amount} of the {format_size(asked)} of memory that it asked for."
        )


def _assess_gpus(usage: JobUsage) -> Iterator[Assessment]:
    gpus, use = usage.entry.gpus, resource_use(usage, "gpus_busy")
    if gpus and use and use.average < 0.1 * gpus:
        yield Assessment(f"Its {'GPU was' if gpus == 1 else 'GPUs were'} idle most of the time.")


@dataclass(frozen=True)
class Comparison:
    """What a job requested of one resource and what it used, as text for a page."""

    resource: str
    requested: str
    used: str
    share: float | None


def comparisons(usage: JobUsage) -> list[Comparison]:
    """Compare an ended job's requests with what it used. An active job has no comparisons."""
    entry, rows = usage.entry, []
    if entry.is_active or not usage.nodes:
        return []
    if entry.cpus and (use := resource_use(usage, "cpu_cores")) and use.is_exact:
        used = f"{format_count(use.average)} on average"
        rows.append(Comparison("Cores", f"{entry.cpus:,}", used, use.average / entry.cpus))
    if entry.memory_bytes and (use := resource_use(usage, "memory_bytes")) and use.is_exact:
        parts = len(usage.nodes) if use.is_per_node else 1
        title, asked = "Memory per node" if parts > 1 else "Memory", entry.memory_bytes / parts
        used = f"{format_size(round(use.peak_share * asked))} at most"
        rows.append(Comparison(title, format_size(round(asked)), used, use.peak_share))
    if seconds := _seconds_used(usage):
        limit = entry.time_limit_seconds
        asked_for = format_duration(limit) if limit else "No limit"
        share = seconds / limit if limit else None
        rows.append(Comparison("Time", asked_for, format_duration(seconds), share))
    return rows


@dataclass(frozen=True)
class FittedRequests:
    """Requests that fit what a job used, with room to spare. None leaves a request as it is."""

    core_share: float | None  # The share of the requested cores that the job needed.
    memory_bytes: int | None  # for each node
    time_limit_seconds: int | None

    def __bool__(self) -> bool:
        return any((self.core_share, self.memory_bytes, self.time_limit_seconds))


def fitted_requests(usage: JobUsage) -> FittedRequests | None:
    """Return the requests that would fit the job, or None unless it completed.

    Only a job that ran to its end shows what it needs.
    """
    entry = usage.entry
    if entry.state != State.COMPLETED or not usage.nodes:
        return None
    core_share = memory = limit = None
    cores = usage.requested_per_node("cpu_cores") or 0
    if cores > 1 and (use := resource_use(usage, "cpu_cores")) and use.is_exact:
        core_share = max(use.node_peak / cores, 0.001) if use.node_peak < 0.75 * cores else None
    asked = usage.requested_per_node("memory_bytes")
    if asked and (use := resource_use(usage, "memory_bytes")) and use.is_exact:
        memory = max(math.ceil(1.3 * use.node_peak / MEMORY_STEP), 2) * MEMORY_STEP
        was_tight = use.peak_share >= 0.9 and (use.is_per_node or len(usage.nodes) == 1)
        memory = memory if memory < 0.8 * asked or was_tight else None
        if not (memory or use.is_per_node or usage.total.has("memory_bytes")):
            # Fewer cores could mean less memory, and no one amount suits every node.
            core_share = None
    if seconds := _seconds_used(usage):
        limit = max(math.ceil(1.5 * seconds / 300), 1) * 300
        old = entry.time_limit_seconds or math.inf
        limit = limit if limit < 0.8 * old or seconds >= 0.9 * old else None
    return FittedRequests(core_share, memory, limit)


def _seconds_used(usage: JobUsage) -> int | None:
    seconds = usage.entry.run_seconds
    return None if seconds is None else max(seconds, 1)
