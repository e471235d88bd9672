"""The chart of one metric on one node, which a node's page and a job's page both show.

To add a chart for a field of `Sample`, add the field to `METRIC_CHARTS`.
"""

from jobs.usage.charts.chart import Chart, Line, Style, Unit
from jobs.usage.reports.job_usage import Measurements, UsageScope

# The title and the unit of each metric's chart, in the order in which pages show them.
METRIC_CHARTS = {
    "cpu_cores": ("CPU", Unit.CORES),
    "memory_bytes": ("Memory", Unit.BYTES),
    "gpus_busy": ("GPU", Unit.GPUS),
    "gpu_memory_bytes": ("GPU memory", Unit.BYTES),
    "load": ("Load", Unit.LOAD),
    "network_in": ("Network", Unit.BYTES_A_SECOND),
}


def metric_chart(
    measurements: Measurements,
    node: str,
    metric: str,
    start: float,
    end: float,
    limit: float | None,
    limit_name: str = "requested",
) -> Chart | None:
    """Return the chart of a metric on a node, or None if the metric was not measured there."""
    series = measurements.series.only([node])
    if not series.has(metric):
        return None
    title, unit = METRIC_CHARTS[metric]
    style = Style.POINTS if measurements.scope is UsageScope.REPORTED else Style.MAIN
    means, peaks = series.means(metric)[:, 0], series.peaks(metric)[:, 0]
    if metric == "network_in":
        lines = [
            Line("in", style, means),
            Line("out", Style.SECOND, series.means("network_out")[:, 0]),
        ]
    else:
        is_estimate = metric == "cpu_cores" and measurements.scope is UsageScope.REPORTED
        name = "judged by load" if is_estimate else "load" if metric == "load" else "used"
        lines = [Line(name, style, means)]
        if style is Style.MAIN and (peaks > 1.02 * means).any():
            lines.append(Line("peak", Style.PEAK, peaks))
    return Chart.of(
        series,
        lines,
        id=f"{metric}:{node}",
        title=title,
        subject=measurements.scope.value,
        unit=unit,
        start=start,
        end=end,
        limit=limit,
        limit_name=limit_name,
    )
