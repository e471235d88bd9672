"""Which charts a node, a job and a cluster have."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from jobs.usage.charts.drawing import Chart, Line, Style, Unit
from jobs.usage.reports.job_usage import Figures, JobUsage, Subject
from jobs.usage.series import Series

KINDS = {
    "cpu_cores": ("CPU", Unit.CORES),
    "memory_bytes": ("Memory", Unit.BYTES),
    "gpus_busy": ("GPU", Unit.GPUS),
    "gpu_memory_bytes": ("GPU memory", Unit.BYTES),
    "load": ("Load", Unit.LOAD),
    "network_in": ("Network", Unit.BYTES_A_SECOND),
}
SUMMARISED = ("cpu_cores", "memory_bytes", "gpus_busy")
RESOURCE_KINDS = {
    "cores": ("Cores", Unit.CORES),
    "memory": ("Memory", Unit.BYTES),
    "gpus": ("GPUs", Unit.GPUS),
}


def of_node(
    figures: Figures,
    node: str,
    metric: str,
    start: float,
    end: float,
    limit: float | None,
    limit_name: str = "requested",
) -> Chart | None:
    series = figures.series.only([node])
    if not series.has(metric):
        return None
    title, unit = KINDS[metric]
    style = Style.POINTS if figures.subject is Subject.REPORTED else Style.MAIN
    means, peaks = series.means(metric)[:, 0], series.peaks(metric)[:, 0]
    if metric == "network_in":
        lines = [
            Line("in", style, means),
            Line("out", Style.SECOND, series.means("network_out")[:, 0]),
        ]
    else:
        is_estimate = metric == "cpu_cores" and figures.subject is Subject.REPORTED
        name = "judged by load" if is_estimate else "load" if metric == "load" else "used"
        lines = [Line(name, style, means)]
        if style is Style.MAIN and (peaks > 1.02 * means).any():
            lines.append(Line("peak", Style.PEAK, peaks))
    return Chart.of(
        series,
        lines,
        id=f"{metric}:{node}",
        title=title,
        subject=figures.subject.value,
        unit=unit,
        start=start,
        end=end,
        limit=limit,
        limit_name=limit_name,
    )


def of_jobs_node(usage: JobUsage, node: str) -> list[Chart]:
    charts = []
    for metric in KINDS:
        if metric.startswith("gpu") and usage.entry.gpus == 0:
            continue
        limit, figures = usage.requested_per_node(metric), usage.by_node(metric, node)
        if figures and (chart := of_node(figures, node, metric, usage.start, usage.end, limit)):
            charts.append(chart)
    return charts


def of_whole_job(usage: JobUsage) -> Iterator[Chart]:
    """Its total where only that is its own, and for many nodes the band in which they lie."""
    for metric in SUMMARISED:
        total, asked = Figures(usage.total, Subject.JOB), usage.requested(metric)
        chart = of_node(total, "", metric, usage.start, usage.end, asked)
        figures = usage.by_node(metric)
        if chart:
            yield replace(chart, id=f"total_{metric}:")
            if not usage.share.seconds_measured(metric).all():
                continue
        if figures and len(usage.nodes) > 2 and (asked or metric != "gpus_busy"):
            yield _band(usage, figures, metric)


def _band(usage: JobUsage, figures: Figures, metric: str) -> Chart:
    series, (title, unit) = figures.series, KINDS[metric]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # times with no value
        median = np.nanmedian(series.means(metric), axis=1)
    style = Style.POINTS if figures.subject is Subject.REPORTED else Style.MAIN
    lines = [
        Line("lowest", Style.LOW, np.fmin.reduce(series.means(metric), axis=1)),
        Line("lowest to highest", Style.HIGH, np.fmax.reduce(series.peaks(metric), axis=1)),
        Line("median", style, median),
    ]
    return Chart.of(
        series,
        lines,
        id=f"{metric}:",
        title=f"{title} per node",
        subject=figures.subject.value,
        unit=unit,
        start=usage.start,
        end=usage.end,
        limit=usage.requested_per_node(metric),
    )


def of_resources(series: Series, start: float, end: float, subject: str) -> Iterator[Chart]:
    """Draw a cluster's cores, memory and GPUs."""
    if not len(series):
        return
    line = partial(_total, series)
    chart = partial(Chart.of, series, start=start, end=end, subject=subject, limit_name="in all")
    for name, (title, unit) in RESOURCE_KINDS.items():
        if series.highest(name)[0] > 0:
            capacity = float(np.nan_to_num(series.peaks(name)[-1, 0]))  # 0 if all nodes are down
            allocated = line("allocated", f"{name}_allocated")
            lines = [allocated, line("used", f"{name}_used", Style.SECOND)]
            yield chart(lines, id=name, title=title, unit=unit, limit=capacity)


def of_queue(series: Series, start: float, end: float, subject: str) -> Iterator[Chart]:
    """Draw how many jobs a cluster has, and how long they wait."""
    if not len(series):
        return
    line = partial(_total, series)
    chart = partial(Chart.of, series, start=start, end=end, subject=subject)
    lines = [line("waiting", "waiting"), line("running", "running", Style.SECOND)]
    yield chart(lines, id="jobs", title="Queue length", unit=Unit.JOBS)
    if series.has("wait_seconds"):
        lines = [line("median of jobs started in the hour before", "wait_seconds")]
        yield chart(lines, id="wait", title="Waiting time", unit=Unit.SECONDS)


def _total(series: Series, name: str, metric: str, style: Style = Style.MAIN) -> Line:
    return Line(name, style, series.means(metric)[:, 0])
