"""Which charts a node, a job and a cluster have."""

from jobs.usage.charts.chart import Chart, Line, Style, Unit
from jobs.usage.reports.job_usage import Figures, Subject

KINDS = {
    "cpu_cores": ("CPU", Unit.CORES),
    "memory_bytes": ("Memory", Unit.BYTES),
    "gpus_busy": ("GPU", Unit.GPUS),
    "gpu_memory_bytes": ("GPU memory", Unit.BYTES),
    "load": ("Load", Unit.LOAD),
    "network_in": ("Network", Unit.BYTES_A_SECOND),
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
