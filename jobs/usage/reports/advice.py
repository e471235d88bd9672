"""What a job's figures say in words, and what it had better ask for next time.

A whole node's figures include other jobs, so they can prove only that little was used.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jobs.usage.reports.job_usage import JobUsage, Subject
from jobs.usage.series import Series
from scheduler.model.states import State
from scheduler.notation.quantities import format_count, format_duration, format_size

LEAST_POINTS = 3
LEAST_MEASURED = 0.5  # of the job's time
WARM_UP_SECONDS = 60
# The scheduler's first figures are from before the job began.
REPORTED_WARM_UP_SECONDS = 1800
MOST_NAMED = 3
MEMORY_STEP = 2**27


@dataclass(frozen=True)
class Verdict:
    text: str
    is_warning: bool = True


@dataclass(frozen=True)
class Use:
    average: float  # over all nodes
    peak_share: float  # of the request
    is_per_node: bool  # that is the busiest node's share of an even part, else the whole job's
    node_peak: float  # no node used more
    is_exact: bool  # else an upper bound


def use_of(usage: JobUsage, metric: str) -> Use | None:
    """None unless every node was measured for most of the time."""
    requested = usage.requested(metric)
    is_starting = usage.entry.is_active and usage.end - usage.start < WARM_UP_SECONDS
    if not requested or is_starting or usage.entry.state == State.SUSPENDED:
        return None
    # Where there is a total, the figures by node lack that time, and perhaps the peak.
    own = usage.total if usage.total.has(metric) else usage.share
    candidates = [(own, True)]
    # The scheduler's figure for memory can be too low, so it bounds nothing.
    is_settled = metric == "cpu_cores" and usage.end - usage.start >= REPORTED_WARM_UP_SECONDS
    if usage.whole.subject is Subject.NODE or is_settled:
        candidates.append((usage.whole.series, False))
    for series, is_exact in candidates:
        if _covers(usage, series, metric):
            peaks = series.highest(metric)
            busiest = float(peaks.max())
            share = busiest * len(peaks) / requested
            # Above that, the request is not spread evenly.
            is_per_node = len(peaks) == len(usage.nodes) and share <= 1.05
            return Use(
                average=float(series.averages(metric).sum()),
                peak_share=share if is_per_node else float(peaks.sum()) / requested,
                is_per_node=is_per_node,
                node_peak=busiest,
                is_exact=is_exact,
            )
    return None


def _covers(usage: JobUsage, series: Series, metric: str) -> bool:
    known = ~np.isnan(series.means(metric))
    if not series.keys or known.sum(axis=0).min() < LEAST_POINTS:
        return False
    least = LEAST_MEASURED * (usage.end - usage.start - 2)
    return bool(series.seconds_measured(metric).min() >= least)


def verdicts(usage: JobUsage) -> list[Verdict]:
    return [*_on_cores(usage), *_on_idle_nodes(usage), *_on_memory(usage), *_on_gpus(usage)]


def _on_cores(usage: JobUsage) -> Iterator[Verdict]:
    cores, use = usage.entry.cpus, use_of(usage, "cpu_cores")
    if not (cores and use):
        return
    amount = f"{'' if use.is_exact else 'at most '}{format_count(use.average)}"
    if cores == 1 and use.average < 0.2:
        yield Verdict("Its core was idle most of the time.")
    elif use.average <= 0.6 * cores and cores - use.average >= 0.9:
        yield Verdict(f"Used {amount} of {cores:,} cores.")
    elif use.is_exact and use.average > 1.25 * cores:
        yield Verdict(f"Used {amount} cores, though it asked for {cores:,}.")
    elif use.is_exact and use.average >= 0.8 * cores:
        which = "core" if cores == 1 else f"{cores:,} cores"
        yield Verdict(f"Kept its {which} {min(use.average / cores, 1):.0%} busy.", is_warning=False)


def _on_idle_nodes(usage: JobUsage) -> Iterator[Verdict]:
    figures, asked = usage.by_node("cpu_cores"), usage.requested_per_node("cpu_cores")
    if not (figures and asked and use_of(usage, "cpu_cores")):
        return
    if figures.subject is Subject.REPORTED or not _covers(usage, figures.series, "cpu_cores"):
        return
    averages = figures.series.averages("cpu_cores")
    is_idle = averages < min(0.25, 0.05 * averages.max())
    if is_idle.any() and averages[~is_idle].min() >= min(0.5 * asked, 0.5):
        idle = [node for node, flag in zip(usage.nodes, is_idle, strict=True) if flag]
        more = f" and {len(idle) - MOST_NAMED:,} more" if len(idle) > MOST_NAMED else ""
        others = "the other was" if (~is_idle).sum() == 1 else "the others were"
        names = ", ".join(idle[:MOST_NAMED])
        yield Verdict(
            f"{names}{more} {'was' if len(idle) == 1 else 'were'} idle while {others} busy."
        )


def _on_memory(usage: JobUsage) -> Iterator[Verdict]:
    asked, use = usage.entry.memory_bytes, use_of(usage, "memory_bytes")
    if not (asked and use):
        return
    if use.is_exact and use.peak_share >= 0.9:
        yield Verdict(f"Peaked at {use.peak_share:.0%} of its memory.")
    elif use.peak_share < 0.25 and asked >= 2**31 and not usage.entry.is_active:
        amount = f"{'' if use.is_exact else 'no more than '}{use.peak_share:.0%}"
        amount = "under 1%" if use.peak_share < 0.01 else amount
        yield Verdict(
            f"Peaked at {amount} of the {format_size(asked)} of memory that it asked for."
        )


def _on_gpus(usage: JobUsage) -> Iterator[Verdict]:
    gpus, use = usage.entry.gpus, use_of(usage, "gpus_busy")
    if gpus and use and use.average < 0.1 * gpus:
        yield Verdict(f"Its {'GPU was' if gpus == 1 else 'GPUs were'} idle most of the time.")


@dataclass(frozen=True)
class Comparison:
    resource: str
    requested: str
    used: str
    share: float | None


def comparisons(usage: JobUsage) -> list[Comparison]:
    """Requested against used, once the job has ended."""
    entry, rows = usage.entry, []
    if entry.is_active or not usage.nodes:
        return []
    if entry.cpus and (use := use_of(usage, "cpu_cores")) and use.is_exact:
        used = f"{format_count(use.average)} on average"
        rows.append(Comparison("Cores", f"{entry.cpus:,}", used, use.average / entry.cpus))
    if entry.memory_bytes and (use := use_of(usage, "memory_bytes")) and use.is_exact:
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
class Fit:
    """Requests with room to spare. None leaves one as it is."""

    core_share: float | None
    memory_bytes: int | None  # for each node
    time_limit_seconds: int | None

    def __bool__(self) -> bool:
        return any((self.core_share, self.memory_bytes, self.time_limit_seconds))


def fit(usage: JobUsage) -> Fit | None:
    """Only a job that ran to its end shows what it needs."""
    entry = usage.entry
    if entry.state != State.COMPLETED or not usage.nodes:
        return None
    core_share = memory = limit = None
    cores = usage.requested_per_node("cpu_cores") or 0
    if cores > 1 and (use := use_of(usage, "cpu_cores")) and use.is_exact:
        core_share = max(use.node_peak / cores, 0.001) if use.node_peak < 0.75 * cores else None
    asked = usage.requested_per_node("memory_bytes")
    if asked and (use := use_of(usage, "memory_bytes")) and use.is_exact:
        memory = max(math.ceil(1.3 * use.node_peak / MEMORY_STEP), 2) * MEMORY_STEP
        was_tight = use.peak_share >= 0.9 and (use.is_per_node or len(usage.nodes) == 1)
        memory = memory if memory < 0.8 * asked or was_tight else None
        if not (memory or use.is_per_node or usage.total.has("memory_bytes")):
            core_share = None  # its memory came by the core, and no one amount suits every node
    if seconds := _seconds_used(usage):
        limit = max(math.ceil(1.5 * seconds / 300), 1) * 300
        old = entry.time_limit_seconds or math.inf
        limit = limit if limit < 0.8 * old or seconds >= 0.9 * old else None
    return Fit(core_share, memory, limit)


def _seconds_used(usage: JobUsage) -> int | None:
    seconds = usage.entry.run_seconds
    return None if seconds is None else max(seconds, 1)
