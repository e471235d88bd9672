"""The charts of one job: those of each of its nodes, and those that sum up the whole job."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jobs.usage.charts.chart import Chart, Line, Style
from jobs.usage.charts.node_charts import METRIC_CHARTS, metric_chart
from jobs.usage.reports.job_usage import JobUsage, Measurements, UsageScope

SUMMARY_METRICS = ("cpu_cores", "memory_bytes", "gpus_busy")


def for_node(usage: JobUsage, node: str) -> list[Chart]:
    """Return the charts of one of the job's nodes, each with the job's request as its limit."""
    charts = []
    for metric in METRIC_CHARTS:
        if metric.startswith("gpu") and usage.entry.gpus == 0:
            continue
        limit, measurements = usage.requested_per_node(metric), usage.by_node(metric, node)
        if measurements and (
            chart := metric_chart(measurements, node, metric, usage.start, usage.end, limit)
        ):
            charts.append(chart)
    return charts


def for_whole_job(usage: JobUsage) -> Iterator[Chart]:
    """Yield the charts that sum up a job.

    A job whose own usage was measured only as a total gets a chart of that total. A job on more
    than two nodes gets a chart of the band in which its nodes lie.
    """
    for metric in SUMMARY_METRICS:
        total, requested = Measurements(usage.total, UsageScope.JOB), usage.requested(metric)
        chart = metric_chart(total, "", metric, usage.start, usage.end, requested)
        measurements = usage.by_node(metric)
        if chart:
            yield replace(chart, id=f"total_{metric}:")
            if not usage.share.seconds_measured(metric).all():
                continue
        if measurements and len(usage.nodes) > 2 and (requested or metric != "gpus_busy"):
            yield _band_chart(usage, measurements, metric)


def _band_chart(usage: JobUsage, measurements: Measurements, metric: str) -> Chart:
    """Return a chart of the median of the job's nodes, in a band from the lowest to the highest."""
    series, (title, unit) = measurements.series, METRIC_CHARTS[metric]
    # NumPy warns about times at which no node has a value.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        median = np.nanmedian(series.means(metric), axis=1)
    style = Style.POINTS if measurements.scope is UsageScope.REPORTED else Style.MAIN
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
        subject=measurements.scope.value,
        unit=unit,
        start=usage.start,
        end=usage.end,
        limit=usage.requested_per_node(metric),
    )
