"""Draws all of a cluster's nodes as squares, coloured by state, load or memory."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import quote

from django.utils.safestring import SafeString

from jobs.clusters.models import Node
from jobs.usage.samples.latest import LatestUsage
from scheduler.model.records import NodeState
from scheduler.notation.quantities import format_size

COLOURINGS = {"state": "State", "load": "Load", "memory": "Memory"}
STATES = {
    NodeState.IDLE: "Idle",
    NodeState.MIXED: "Partly allocated",
    NodeState.ALLOCATED: "Allocated",
    NodeState.DRAINING: "Draining",
    NodeState.DRAINED: "Drained",
    NodeState.DOWN: "Down",
    NodeState.UNKNOWN: "Unknown",
}
# The label of each level of use, by the share of the node's capacity at which the level ends.
LEVELS = {0.05: "Under 5%", 0.35: "To 35%", 0.7: "To 70%", 1.1: "To full", math.inf: "Overloaded"}
OUT_OF_SERVICE = (NodeState.DOWN, NodeState.DRAINING, NodeState.DRAINED)
UNMEASURED = "unmeasured"


@dataclass(frozen=True)
class NodeMap:
    # The HTML is built in Python, because a template is too slow for thousands of nodes.
    squares: SafeString
    legend: list[tuple[str, str, int]]  # The CSS class, label and node count of each colour.


def draw(nodes: Sequence[Node], used: LatestUsage, colouring: str, address: str | None) -> NodeMap:
    """Draw the map. If `address` is given, each square links to it followed by the node's name."""
    meanings = {str(state): label for state, label in STATES.items()}
    meanings |= {f"level-{number}": label for number, label in enumerate(LEVELS.values())}
    meanings[UNMEASURED] = "Not measured"
    squares: list[str] = []
    counts = Counter[str]()
    readings = zip(used.of("load").tolist(), used.of("memory_bytes").tolist(), strict=True)
    for node, (load, memory) in zip(nodes, readings, strict=True):
        css_class, description = node.state, STATES[NodeState(node.state)].lower()
        if colouring == "load" and node.state != NodeState.DOWN:
            css_class = _level(load, node.cpus)
            description += (
                "" if css_class == UNMEASURED else f", load {load:.1f} on {node.cpus} cores"
            )
        elif colouring == "memory" and node.state != NodeState.DOWN:
            css_class = _level(memory, node.memory_bytes)
            description += (
                "" if css_class == UNMEASURED else f", {format_size(round(memory))} in use"
            )
        counts[css_class] += 1
        link = f' href="{escape(address)}{quote(node.name, safe="")}/"' if address else ""
        if address and squares:
            # The map is a single tab stop, and the arrow keys move within it.
            link += ' tabindex="-1"'
        title = escape(f"{node.name}: {description}")
        squares.append(f'<a class="square {css_class}"{link} title="{title}"></a>')
    legend = [
        (css_class, meaning, counts[css_class])
        for css_class, meaning in meanings.items()
        if counts[css_class]
    ]
    return NodeMap(SafeString("".join(squares)), legend)


def _level(used: float, capacity: int | None) -> str:
    """Return the CSS class for the share of a node's capacity that is used."""
    if not capacity or math.isnan(used):
        return UNMEASURED
    return f"level-{sum(used / capacity > bound for bound in LEVELS)}"
