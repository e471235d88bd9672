"""Places rows of boxes, and draws the lines between them.

Across the drawing, places are percentages, so that it fits its card. Down it, they are pixels.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from statistics import fmean

from jobs.pages.graphs.folding import Box
from jobs.pages.graphs.graph import CONDITIONS, Graph
from scheduler.model.dependencies import After

BOX_HEIGHT, ROW_GAP = 84, 36
LEAST_COLUMN_WIDTH, MOST_COLUMN_WIDTH = 160, 240
LANE_WIDTH = 0.12  # In columns. A line that passes a row has a lane between its boxes.

Edges = Mapping[tuple[Box, Box], set[After]]


@dataclass(frozen=True)
class _Lane:
    """The place at which the lines from one box pass through a lower row."""

    source: Box
    row: int


@dataclass(frozen=True)
class PlacedBox:
    box: Box
    left: float
    top: int
    parents: list[tuple[Box, set[After]]]

    @property
    def has_conditions(self) -> bool:
        """Whether it waits for anything other than success."""
        return any(kinds != {After.SUCCESS} for _, kinds in self.parents)

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """The title of each box that it waits for, with words such as “succeeds”."""
        return [
            (parent.title, " or ".join(CONDITIONS[each] for each in sorted(kinds)))
            for parent, kinds in self.parents
        ]


@dataclass(frozen=True)
class Line:
    path: str  # In SVG's notation.
    is_dashed: bool  # Whether its condition is another than success.


@dataclass(frozen=True)
class Layout:
    boxes: list[PlacedBox]
    lines: list[Line]
    box_width: float
    least_width: int
    most_width: int
    height: int
    box_height: int = BOX_HEIGHT


def lay_out(graph: Graph, rows: Sequence[Sequence[Box]]) -> Layout:
    row_of = {box: number for number, row in enumerate(rows) for box in row}
    edges = _edges(graph, row_of)
    routes: dict[tuple[Box, Box], list[Box | _Lane]] = {
        (upper, lower): [
            upper,
            *(_Lane(upper, row) for row in range(row_of[upper] + 1, row_of[lower])),
            lower,
        ]
        for upper, lower in edges
    }
    middles, columns = _middles(rows, list(routes.values()))
    share = 100 / columns

    def line(route: Sequence[Box | _Lane], first_row: int) -> str:
        xs, y = [50 + middles[each] * share for each in route], _top(first_row) + BOX_HEIGHT
        path = f"M{xs[0]:.2f} {y}"
        for start, end in pairwise(xs):
            half = y + ROW_GAP // 2
            path += f"V{y}C{start:.2f} {half} {end:.2f} {half - 6} {end:.2f} {y + ROW_GAP - 6}"
            y += ROW_GAP + BOX_HEIGHT
        return path

    parents = defaultdict(list)
    for (upper, lower), kinds in edges.items():
        parents[lower].append((upper, kinds))
    return Layout(
        boxes=[
            PlacedBox(box, round(50 + (middles[box] - 0.5) * share, 2), _top(number), parents[box])
            for number, row in enumerate(rows)
            for box in sorted(row, key=middles.__getitem__)
        ],
        lines=[
            Line(line(route, row_of[edge[0]]), edges[edge] != {After.SUCCESS})
            for edge, route in routes.items()
        ],
        box_width=round(share, 2),
        least_width=round(columns * LEAST_COLUMN_WIDTH),
        most_width=round(columns * MOST_COLUMN_WIDTH),
        height=_top(len(rows)) - ROW_GAP,
    )


def _top(row: int) -> int:
    return row * (BOX_HEIGHT + ROW_GAP)


def _edges(graph: Graph, row_of: Mapping[Box, int]) -> Edges:
    box_of = {node.key: box for box in row_of for node in box.nodes}
    edges = defaultdict(set)
    for link in graph.links:
        ends = (dict.fromkeys(map(box_of.__getitem__, x)) for x in (link.parents, link.children))
        for upper, lower in product(*ends):
            if upper is not lower:
                edges[upper, lower].add(link.after)
    if len(row_of) == len(graph.nodes):
        return edges
    # Between folded boxes nearly every line exists, so those that others imply are left out.
    above: dict[Box, set[Box]] = defaultdict(set)
    kept = {}
    for upper, lower in sorted(edges, key=lambda edge: (row_of[edge[1]], -row_of[edge[0]])):
        if upper not in above[lower]:
            kept[upper, lower] = edges[upper, lower]
            above[lower] |= {upper, *above[upper]}
    return kept


def _middles(
    rows: Sequence[Sequence[Box]], routes: Sequence[Sequence[Box | _Lane]]
) -> tuple[dict[Box | _Lane, float], float]:
    """Return how many columns each box and lane is from the centre, and the widest row's width.

    Each row is sorted by where its lines come from, which keeps most of them from crossing.
    """
    sources = defaultdict(list)
    for route in routes:
        for upper, lower in pairwise(route):
            sources[lower].append(upper)
    middles: dict[Box | _Lane, float] = {}
    widest = 1.0
    for number, boxes in enumerate(rows):
        lanes = [each for each in sources if isinstance(each, _Lane) and each.row == number]
        row: list[Box | _Lane] = [*boxes, *lanes]
        row.sort(key=lambda each: fmean([middles[upper] for upper in sources[each]] or [0]))
        width = len(boxes) + len(lanes) * LANE_WIDTH
        edge, widest = -width / 2, max(widest, width)
        for each in row:
            own = 1 if isinstance(each, Box) else LANE_WIDTH
            middles[each], edge = edge + own / 2, edge + own
    return middles, widest
