"""The charts on a cluster's page: its resources, its queue length and its waiting time."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from jobs.usage.charts.chart import Chart, Line, Style, Unit
from jobs.usage.series import Series

RESOURCE_CHARTS = {
    "cores": ("Cores", Unit.CORES),
    "memory": ("Memory", Unit.BYTES),
    "gpus": ("GPUs", Unit.GPUS),
}


def resource_charts(series: Series, start: float, end: float, subject: str) -> Iterator[Chart]:
    """Yield the charts of a cluster's allocated and used cores, memory and GPUs."""
    if not len(series):
        return
    line = partial(_line_of_total, series)
    chart = partial(Chart.of, series, start=start, end=end, subject=subject, limit_name="in all")
    for name, (title, unit) in RESOURCE_CHARTS.items():
        if series.highest(name)[0] > 0:
            capacity = float(np.nan_to_num(series.peaks(name)[-1, 0]))  # 0 if all nodes are down
            allocated = line("allocated", f"{name}_allocated")
            lines = [allocated, line("used", f"{name}_used", Style.SECOND)]
            yield chart(lines, id=name, title=title, unit=unit, limit=capacity)


def queue_charts(series: Series, start: float, end: float, subject: str) -> Iterator[Chart]:
    """Yield the charts of how many jobs a cluster has, and of how long they wait."""
    if not len(series):
        return
    line = partial(_line_of_total, series)
    chart = partial(Chart.of, series, start=start, end=end, subject=subject)
    lines = [line("waiting", "waiting"), line("running", "running", Style.SECOND)]
    yield chart(lines, id="jobs", title="Queue length", unit=Unit.JOBS)
    if series.has("wait_seconds"):
        lines = [line("median of jobs started in the hour before", "wait_seconds")]
        yield chart(lines, id="wait", title="Waiting time", unit=Unit.SECONDS)


def _line_of_total(series: Series, name: str, metric: str, style: Style = Style.MAIN) -> Line:
    return Line(name, style, series.means(metric)[:, 0])
