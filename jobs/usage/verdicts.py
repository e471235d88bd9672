"""What a job's figures say in words, and what it had better ask for next time.

A whole node's figures include other jobs, so they can prove only that little was used.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jobs.usage.job_usage import JobUsage, Subject
from jobs.usage.series import Series
from scheduler.quantities import format_duration, format_size
from scheduler.states import State

LEAST_POINTS = 3
LEAST_MEASURED = 0.5  # of the job's time
WARM_UP_SECONDS = 60
MOST_NAMED = 3
MEMORY_STEP = 2**27


@dataclass(frozen=True)
class Verdict:
    text: str
    is_warning: bool = True


@dataclass(frozen=True)
class Use:
    average: float  # over all nodes
    peak_share: float  # of the request, on the busiest node
    is_exact: bool  # else an upper bound


def use_of(usage: JobUsage, metric: str) -> Use | None:
    """None unless every node was measured for most of the time."""
    requested = usage.requested(metric)
    is_starting = usage.entry.is_active and usage.end - usage.start < WARM_UP_SECONDS
    if not requested or is_starting:
        return None
    candidates = [(usage.share, True), (usage.total, True), (usage.whole.series, False)]
    for series, is_exact in candidates:
        if _covers(usage, series, metric):
            peaks = series.highest(metric)
            share = peaks.max() * len(peaks) / requested
            if share > 1.05:  # then the request is not spread evenly
                share = peaks.sum() / requested
            return Use(float(series.averages(metric).sum()), float(share), is_exact)
    return None


def _covers(usage: JobUsage, series: Series, metric: str) -> bool:
    known = ~np.isnan(series.means(metric))
    if not series.keys or known.sum(axis=0).min() < LEAST_POINTS:
        return False
    return bool((series.spans @ known).min() >= LEAST_MEASURED * (usage.end - usage.start - 2))


def verdicts(usage: JobUsage) -> list[Verdict]:
    return [*_on_cores(usage), *_on_idle_nodes(usage), *_on_memory(usage), *_on_gpus(usage)]


def _on_cores(usage: JobUsage) -> Iterator[Verdict]:
    cores, use = usage.entry.cpus, use_of(usage, "cpu_cores")
    if not (cores and use):
        return
    amount = f"{'' if use.is_exact else 'at most '}{_number(use.average)}"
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
        amount = f"{'' if use.is_exact else 'no more than '}{max(use.peak_share, 0.01):.0%}"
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
        used = f"{_number(use.average)} on average"
        rows.append(Comparison("Cores", f"{entry.cpus:,}", used, use.average / entry.cpus))
    asked = usage.requested_per_node("memory_bytes")
    if asked and (use := use_of(usage, "memory_bytes")) and use.is_exact:
        title = "Memory per node" if len(usage.nodes) > 1 else "Memory"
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
    if (
        (use := use_of(usage, "cpu_cores"))
        and use.is_exact
        and (entry.cpus or 0) > len(usage.nodes)
    ):
        core_share = max(use.peak_share, 0.001) if use.peak_share < 0.75 else None
    asked = usage.requested_per_node("memory_bytes")
    if asked and (use := use_of(usage, "memory_bytes")) and use.is_exact:
        memory = max(math.ceil(1.3 * use.peak_share * asked / MEMORY_STEP), 2) * MEMORY_STEP
        memory = memory if memory < 0.8 * asked or use.peak_share >= 0.9 else None
    if seconds := _seconds_used(usage):
        limit = max(math.ceil(1.5 * seconds / 300), 1) * 300
        old = entry.time_limit_seconds or math.inf
        limit = limit if limit < 0.8 * old or seconds >= 0.9 * old else None
    return Fit(core_share, memory, limit)


def _seconds_used(usage: JobUsage) -> int | None:
    started, ended = usage.entry.started_at, usage.entry.ended_at
    return max(round((ended - started).total_seconds()), 1) if started and ended else None


def _number(cores: float) -> str:
    return f"{cores:,.0f}" if cores >= 10 else f"{cores:.1f}".removesuffix(".0")
