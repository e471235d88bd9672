"""The chart of core or GPU hours: a column for each month, divided between the largest users."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from jobs.usage.charts.chart import round_up
from jobs.usage.hours.totals import By, Hours

Measure = Literal["core_hours", "gpu_hours"]
NAMED_SHARES = 5  # usage.css has a colour for each, and one for all the others.
MAX_COLUMNS_OF_NAMES = 12
MAX_LABELS = 12
COLUMN_FILL = 0.7


@dataclass(frozen=True)
class Bar:
    """One share of a column. Its place and size are in percent of the chart."""

    x: float
    y: float
    width: float
    height: float
    colour: int
    title: str


@dataclass(frozen=True)
class HoursChart:
    top: float
    bars: list[Bar]
    labels: list[tuple[float, str]]  # Each with the middle of its column, in percent.
    legend: list[str]

    @property
    def ticks(self) -> list[str]:
        return [f"{each:,.10g}" for each in (self.top, self.top / 2, 0)]


def of(hours: Hours, by: By, measure: Measure, months: Sequence[date]) -> HoursChart | None:
    """Return the chart, if there are hours. Within one month, each name has a column."""
    amounts = Counter({each.value or "None": getattr(each, measure) for each in hours.by(by)})
    names = [name for name, amount in amounts.most_common() if amount]
    if not names:
        return None
    if len(months) == 1:
        shown = names[:MAX_COLUMNS_OF_NAMES]
        return _drawn([(name, {0: amounts[name]}) for name in shown], [])
    legend = names[:NAMED_SHARES]
    shares: defaultdict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for each in hours.by(by, "month"):
        name, month = each.value or "None", each.values[1]
        colour = legend.index(name) if name in legend else NAMED_SHARES
        shares[month][colour] += getattr(each, measure)
    if others := len(names) - len(legend):
        legend.append(f"{others:,} others" if others > 1 else names[-1])
    return _drawn([(f"{month:%b %Y}", shares[f"{month:%Y-%m}"]) for month in months], legend)


def _drawn(columns: Sequence[tuple[str, dict[int, float]]], legend: list[str]) -> HoursChart:
    top = round_up(max(sum(shares.values()) for _, shares in columns))
    step = 100 / len(columns)
    width = min(COLUMN_FILL * step, 12)
    bars, labels = [], []
    for index, (label, shares) in enumerate(columns):
        middle, y = (index + 0.5) * step, 100.0
        labels.append((middle, label))
        for colour, amount in sorted(shares.items()):
            if height := 100 * amount / top:
                y -= height
                title = ", ".join([label, *legend[colour : colour + 1]]) + f": {amount:,.1f}"
                bars.append(Bar(middle - width / 2, y, width, height, colour, title))
    every = -(-len(labels) // MAX_LABELS)
    return HoursChart(top, bars, labels[::every], legend)
