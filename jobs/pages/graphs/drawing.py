"""Prepares a graph for `pages/graphs/drawing.html`: its picture, and a page of its nodes.

The address says which nodes are listed: those in the state `nodes`, in the box that has the node
`box`, and with the words in `node`. `node_page` is the page of that list.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError

from django.core.paginator import Page, Paginator

from jobs.pages.graphs import folding
from jobs.pages.graphs.folding import Box
from jobs.pages.graphs.graph import Graph, Node
from jobs.pages.graphs.layout import Layout, lay_out
from scheduler.model.states import State

PAGE_SIZE = 25
ALL = "all"


@dataclass(frozen=True)
class Drawing:
    graph: Graph
    noun: str  # What a node is called: “node” or “job”.
    layout: Layout | None  # There is none if the links form a cycle.
    current: Box | None  # The box of the job whose page this is.
    has_filters: bool
    state: str
    box: Box | None
    words: str
    page: "Page[Node] | None"


def draw(graph: Graph, query: Mapping[str, object], noun: str = "job") -> Drawing | None:
    """Return the drawing, or None if there is nothing to draw."""
    if not graph:
        return None
    try:
        layout = lay_out(graph, folding.rows_of(graph))
    except CycleError:
        layout = None
    box_of = {x.key: each.box for each in (layout.boxes if layout else ()) for x in each.box.nodes}
    is_folded = layout is None or len(layout.boxes) < len(graph.nodes)
    state, words = str(query.get("nodes", "")), str(query.get("node", ""))[:200]
    state = state if state in (ALL, *State) else ""
    box = box_of.get(str(query.get("box", "")))
    if not (state or words or box):
        if layout is None:
            state = ALL
        elif is_folded and State.FAILED in graph.progress.counts:
            state = State.FAILED  # They would be hard to find in the boxes.
    page = None
    if state or words or box:
        found = graph.matching("" if state == ALL else state, words)
        listed = [each for each in found if box is None or box_of[each.key] is box]
        page = Paginator(listed, PAGE_SIZE).get_page(str(query.get("node_page", "")))
    has_filters = is_folded or page is not None or len(graph.nodes) > folding.MAX_WIDTH
    return Drawing(
        graph, noun, layout, box_of.get(graph.current), has_filters, state, box, words, page
    )
