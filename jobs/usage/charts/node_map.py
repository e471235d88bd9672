"""All of a cluster's nodes as coloured squares."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import quote

from django.utils.safestring import SafeString

from jobs.clusters.models import Node
from jobs.usage.samples.latest import Latest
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
# By the share of the node that they reach up to.
LEVELS = {0.05: "Under 5%", 0.35: "To 35%", 0.7: "To 70%", 1.1: "To full", math.inf: "Overloaded"}
OUT_OF_SERVICE = (NodeState.DOWN, NodeState.DRAINING, NodeState.DRAINED)
NO_FIGURE = "unmeasured"


@dataclass(frozen=True)
class NodeMap:
    squares: SafeString  # made here, as a template would take too long over thousands
    legend: list[tuple[str, str, int]]  # CSS class, meaning, count


def draw(nodes: Sequence[Node], used: Latest, colouring: str, address: str | None) -> NodeMap:
    """Each square links to `address` followed by its name, if there is one."""
    meanings = {str(state): label for state, label in STATES.items()}
    meanings |= {f"level-{number}": label for number, label in enumerate(LEVELS.values())}
    meanings[NO_FIGURE] = "Not measured"
    squares: list[str] = []
    counts = Counter[str]()
    figures = zip(used.of("load").tolist(), used.of("memory_bytes").tolist(), strict=True)
    for node, (load, memory) in zip(nodes, figures, strict=True):
        look, words = node.state, STATES[NodeState(node.state)].lower()
        if colouring == "load" and node.state != NodeState.DOWN:
            look = _level(load, node.cpus)
            words += "" if look == NO_FIGURE else f", load {load:.1f} on {node.cpus} cores"
        elif colouring == "memory" and node.state != NodeState.DOWN:
            look = _level(memory, node.memory_bytes)
            words += "" if look == NO_FIGURE else f", {format_size(round(memory))} in use"
        counts[look] += 1
        link = f' href="{escape(address)}{quote(node.name, safe="")}/"' if address else ""
        if address and squares:
            link += ' tabindex="-1"'  # the map is one stop, within which the arrow keys move
        title = escape(f"{node.name}: {words}")
        squares.append(f'<a class="square {look}"{link} title="{title}"></a>')
    legend = [(look, meaning, counts[look]) for look, meaning in meanings.items() if counts[look]]
    return NodeMap(SafeString("".join(squares)), legend)


def _level(used: float, capacity: int | None) -> str:
    if not capacity or math.isnan(used):
        return NO_FIGURE
    return f"level-{sum(used / capacity > bound for bound in LEVELS)}"
