"""Puts a graph's nodes into rows of boxes, so few that a drawing of any graph can be read.

A node's row is below those of all its parents. A row that is too wide has its like nodes folded
into one box, and a graph that is too deep has runs of rows folded into one.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import groupby

from jobs.pages.graphs.graph import Graph, Node, progress_of
from jobs.pages.states import Progress
from scheduler.chunks import in_chunks
from scheduler.model.states import State

MAX_WIDTH = 6
MAX_DEPTH = 12
PARTS_OF_A_DEEP_GRAPH = 6
SHORTEST_FOLDED_RUN = 3
# A box of several nodes has the colour of the first of these states that any of them is in.
MOST_URGENT_FIRST = (
    *(State.FAILED, State.HELD, State.RUNNING, State.SUSPENDED, State.BLOCKED, State.QUEUED),
    *(State.SUBMITTING, State.CANCELLED, State.ENDED, State.DRAFT, State.COMPLETED),
)

_NUMBER = re.compile(r"[0-9]+")


@dataclass(eq=False)
class Box:
    nodes: Sequence[Node]
    steps: int = 1  # How many rows were folded into it.

    @property
    def key(self) -> str:
        return self.nodes[0].key

    @cached_property
    def progress(self) -> Progress:
        return progress_of(self.nodes)

    @property
    def by_urgency(self) -> list[tuple[State, int]]:
        counts = self.progress.counts
        return [(state, counts[state]) for state in MOST_URGENT_FIRST if state in counts]

    @property
    def state(self) -> str:
        return next((state for state, _ in self.by_urgency), "")

    @cached_property
    def title(self) -> str:
        first, last = self.nodes[0].name, self.nodes[-1].name
        if len(self.nodes) == 1:
            return first
        if self.steps > 1:
            return f"{first} … {last}"
        if len(stems := {_stem(each) for each in self.nodes}) == 1:
            return stems.pop()
        return f"{first} and others"


def rows_of(graph: Graph) -> list[list[Box]]:
    """Return the boxes in rows from the top. Raise `graphlib.CycleError` if there is no top."""
    links_to = defaultdict(list)
    for number, link in enumerate(graph.links):
        for child in link.children:
            links_to[child].append(number)
    rows, box_of = [], dict[str, Box]()
    boxes_above: dict[int, frozenset[Box]] = {}  # by link

    def parents(node: Node) -> frozenset[Box]:
        for number in links_to[node.key]:
            if number not in boxes_above:
                boxes_above[number] = frozenset(box_of[x] for x in graph.links[number].parents)
        return frozenset(box for number in links_to[node.key] for box in boxes_above[number])

    for band in _bands(_layers(graph)):
        nodes = [node for layer in band for node in layer]
        rows.append([Box(nodes, len(band))] if len(band) > 1 else _boxes(nodes, parents))
        box_of |= {node.key: box for box in rows[-1] for node in box.nodes}
    return rows


def _layers(graph: Graph) -> list[list[Node]]:
    # A link is a vertex of its own here, so that its parents need not be paired with its children.
    before: dict[str | int, list[str | int]] = {node.key: [] for node in graph.nodes}
    for number, link in enumerate(graph.links):
        before[number] = list(link.parents)
        for child in link.children:
            before[child].append(number)
    depth: dict[str | int, int] = {}
    for each in TopologicalSorter(before).static_order():
        depth[each] = max(map(depth.__getitem__, before[each]), default=0) + isinstance(each, int)
    layers = defaultdict(list)
    for node in graph.nodes:
        layers[depth[node.key]].append(node)
    return [layers[each] for each in sorted(layers)]


def _bands(layers: Sequence[list[Node]]) -> Iterator[Sequence[list[Node]]]:
    """Yield the layers that share a row. Where it can be, those are layers with like names."""
    if len(layers) <= MAX_DEPTH:
        yield from in_chunks(layers, 1)
        return
    runs = [list(run) for _, run in groupby(layers, lambda layer: set(map(_stem, layer)))]
    size = math.ceil(len(layers) / PARTS_OF_A_DEEP_GRAPH)
    for run in runs if len(runs) <= PARTS_OF_A_DEEP_GRAPH else [list(layers)]:
        yield from in_chunks(run, size if len(run) >= SHORTEST_FOLDED_RUN else 1)


def _boxes(nodes: Sequence[Node], parents: Callable[[Node], Hashable]) -> list[Box]:
    """Divide a layer in the finest way that gives few enough boxes."""
    ways: tuple[Callable[[Node], Hashable], ...] = (
        lambda node: node.key,
        lambda node: (_stem(node), parents(node)),
        _stem,
        parents,
    )
    for likeness in ways:
        alike = defaultdict(list)
        for node in nodes:
            alike[likeness(node)].append(node)
        if len(alike) <= MAX_WIDTH:
            return [Box(each) for each in alike.values()]
    return [Box(nodes)]


def _stem(node: Node) -> str:
    return _NUMBER.sub("*", node.name)
