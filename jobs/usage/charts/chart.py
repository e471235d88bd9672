"""The `Chart` class, which is drawn as a small SVG, or given as JSON to enlarge or as CSV."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from jobs.usage.series import Array, Series, as_list
from scheduler.notation.quantities import SIZE_UNITS, format_size

WIDTH, HEIGHT = 1000, 100  # The size of the SVG's view box, which is stretched to fit the page.


class Unit(StrEnum):
    CORES = "cores"
    BYTES = "bytes"
    BYTES_A_SECOND = "bytes/s"
    LOAD = "processes"
    GPUS = "GPUs"
    JOBS = "jobs"
    SECONDS = "seconds"


class Style(StrEnum):
    """How a line is drawn. The style sheet usage.css and the script charts.js know each style."""

    MAIN = "main"
    SECOND = "second"
    POINTS = "points"  # For samples that are too far apart to be joined by a line.
    PEAK = "peak"
    LOW = "low"  # LOW and HIGH are the two edges of a band.
    HIGH = "high"


@dataclass(frozen=True)
class Line:
    name: str
    style: Style
    values: Array


@dataclass(frozen=True)
class Chart:
    """One or more lines over a span of time, with an optional horizontal line for a limit."""

    id: str
    title: str
    subject: str  # Whose usage is shown, such as "this job" or "whole node".
    unit: Unit
    start: float
    end: float
    times: Array
    lines: Sequence[Line]
    limit: float | None = None
    limit_name: str = "requested"

    @classmethod
    def of(cls, series: Series, lines: Sequence[Line], **details: Any) -> "Chart":
        """Make a chart of lines over the series' times, with gaps where nothing was measured.

        Lines that have no value at all are left out.
        """
        times, *columns = series.with_gaps(*(line.values for line in lines))
        gapped = [Line(a.name, a.style, values) for a, values in zip(lines, columns, strict=True)]
        return cls(
            times=times, lines=[line for line in gapped if _measured_values(line).size], **details
        )

    @cached_property
    def _highest(self) -> float:
        return max([self.limit or 0, *(float(_measured_values(line).max()) for line in self.lines)])

    @cached_property
    def scale(self) -> tuple[float, str]:
        """Return the number by which values are divided for display, and the unit that results."""
        if self.unit in (Unit.BYTES, Unit.BYTES_A_SECOND):
            power = min(int(math.log(max(self._highest, 1024), 1024)), len(SIZE_UNITS) - 1)
            return 1024**power, self.unit.replace("bytes", SIZE_UNITS[power])
        if self.unit is Unit.SECONDS:
            scales = [(3600, "hours"), (60, "minutes")]
            return next((each for each in scales if self._highest >= 2 * each[0]), (1, "seconds"))
        return 1, self.unit

    @cached_property
    def top(self) -> float:
        """Return the top of the axis, a round number in the displayed unit. Its bottom is 0."""
        top = round_up(max(1.05 * self._highest / self.scale[0], 1))
        return float(math.ceil(top) if self.unit in (Unit.GPUS, Unit.JOBS) else top)

    @property
    def top_label(self) -> str:
        return f"{self.top:,.10g}"

    @property
    def limit_label(self) -> str:
        return f"{self._amount(self.limit)} {self.limit_name}" if self.limit else ""

    @property
    def limit_y(self) -> str:
        return f"{self._y(np.array([self.limit or 0.0]))[0]:.1f}"

    @property
    def legend(self) -> list[Line]:
        return [line for line in self.lines if line.style is not Style.LOW]

    @property
    def summary(self) -> str:
        """Return a description of the chart in words, for screen readers."""
        return ", ".join(
            f"{line.name} up to {self._amount(float(_measured_values(line).max()))}"
            for line in self.legend
        )

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Return the CSS class and the SVG path of each shape, from back to front."""
        x = np.clip((self.times - self.start) / max(self.end - self.start, 1), 0, 1) * WIDTH
        heights = {line.style: self._y(line.values) for line in self.lines}
        shapes = []
        if Style.HIGH in heights:
            shapes.append(("band", _area(x, heights[Style.HIGH], heights[Style.LOW])))
        elif Style.MAIN in heights:
            shapes.append(("area", _area(x, heights[Style.MAIN], np.full(len(x), float(HEIGHT)))))
        for style in (Style.PEAK, Style.SECOND, Style.MAIN, Style.POINTS):
            if style in heights:
                # A single sample makes no line, so it gets a class that makes it visible.
                is_alone = np.count_nonzero(~np.isnan(heights[style])) == 1
                css_class = f"{style} alone" if is_alone else style
                shapes.append(
                    (css_class, _stroke(x, heights[style], joined=style is not Style.POINTS))
                )
        return shapes

    def as_json(self) -> dict[str, Any]:
        divisor, unit = self.scale
        return {
            "title": self.title,
            "subject": self.subject,
            "unit": unit,
            "start": self.start,
            # A job's last sample may be timed after its end.
            "end": max(self.end, float(self.times[-1])),
            "top": self.top,
            "time": as_list(self.times),
            "lines": [
                {"name": line.name, "style": line.style, "values": as_list(line.values / divisor)}
                for line in self.lines
            ],
            "limit": self.limit and self.limit / divisor,
            "limit_label": self.limit_label,
        }

    def as_csv(self) -> str:
        """Return the chart's values as CSV, with an empty cell for a gap.

        Nothing needs escaping for spreadsheets, because all the text in it is Jobdeck's own.
        """
        text = io.StringIO()
        rows = csv.writer(text)
        rows.writerow(["time (UTC)", *(f"{line.name} ({self.unit})" for line in self.lines)])
        moments = (f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M:%S}" for each in self.times)
        rows.writerows(zip(moments, *(as_list(line.values) for line in self.lines), strict=True))
        return text.getvalue()

    def _y(self, values: Array) -> Array:
        return HEIGHT * (1 - values / (self.top * self.scale[0]))

    def _amount(self, value: float) -> str:
        if self.unit is Unit.BYTES:
            return format_size(round(value))
        divisor, unit = self.scale
        number = f"{value / divisor:,.1f}".removesuffix(".0")
        is_singular = number == "1" and self.unit in (Unit.CORES, Unit.GPUS, Unit.JOBS)
        return f"{number} {unit.removesuffix('s') if is_singular else unit}"


def round_up(value: float) -> float:
    """Return a round number for the top of an axis that must reach this positive value."""
    magnitude = 10.0 ** math.floor(math.log10(value))
    steps = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return next(step * magnitude for step in steps if step * magnitude >= value)


def _measured_values(line: Line) -> Array:
    return line.values[~np.isnan(line.values)]


def _stretches(y: Array) -> list[slice]:
    """Return a slice for each stretch of values that has no gap."""
    edges = np.flatnonzero(np.diff(~np.isnan(y), prepend=False, append=False))
    return [slice(first, last) for first, last in edges.reshape(-1, 2)]


def _points(x: Array, y: Array) -> list[str]:
    return [f"{a:.0f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def _stroke(x: Array, y: Array, *, joined: bool) -> str:
    """Return the SVG path of a line, or of dots if the points are not `joined`.

    A dot is drawn as a line of no length, `h0`.
    """
    between = " " if joined else "h0M"
    return "".join(f"M{between.join(_points(x[part], y[part]))}h0" for part in _stretches(y))


def _area(x: Array, upper: Array, lower: Array) -> str:
    """Return the SVG path of the area between two lines."""
    outlines = (
        _points(x[part], upper[part]) + _points(x[part], lower[part])[::-1]
        for part in _stretches(upper)
    )
    return "".join(f"M{' '.join(outline)}z" for outline in outlines)
