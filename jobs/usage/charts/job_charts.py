"""The charts of one job: those of each of its nodes, and those that sum up the whole job."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jobs.usage.charts.chart import Chart, Line, Style
from jobs.usage.charts.node_charts import KINDS, of_node
from jobs.usage.reports.job_usage import Figures, JobUsage, Subject

SUMMARISED = ("cpu_cores", "memory_bytes", "gpus_busy")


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
