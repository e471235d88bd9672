"""Works out which queues a node serves. In PBS, a node rarely names any queue itself."""

import re
from collections.abc import Iterable, Iterator, Mapping

from scheduler.adapters.pbs.replies import Attributes

Queues = Mapping[str, Attributes]
Nodes = Mapping[str, Attributes]  # PBS Pro's vnodes, or Torque's nodes

_RESERVATION = re.compile(r"[RSM][0-9]+")  # PBS Pro makes a queue for each reservation
_CHUNK = "default_chunk."


def queues_by_node(nodes: Nodes, queues: Queues) -> dict[str, tuple[str, ...]]:
    """Return each node's queues. A routing queue has the nodes of the queues that it leads to."""
    own = {name: _nodes_of(name, queue, nodes) for name, queue in queues.items()}
    served = {
        name: {node for each in destinations(name, queues) for node in own[each]}
        for name in queues
        if not _RESERVATION.fullmatch(name)
    }
    return {node: tuple(name for name in served if node in served[name]) for node in nodes}


def destinations(name: str, queues: Queues) -> list[str]:
    """Return this server's execution queues in which a job for the named queue can end up."""
    reached = [name]
    for each in reached:  # The list grows as routes are followed.
        routes = queues[each].get("route_destinations", "").split(",")
        following = dict.fromkeys(route.strip().partition("@")[0] for route in routes)
        reached += [route for route in following if route in queues and route not in reached]
    return [each for each in reached if queues[each].get("queue_type") != "Route"]


def _nodes_of(name: str, queue: Attributes, nodes: Nodes) -> Iterable[str]:
    """Return the nodes that are bound to the queue, or else the unbound ones that suit it."""
    if bound := [each for each, node in nodes.items() if node.get("queue") == name]:
        return bound
    found = [
        each
        for each, node in nodes.items()
        if not node.get("queue") and node.get("partition") == queue.get("partition")
    ]
    for attribute, wanted in _requirements(queue):
        # A label that no node has is not one by which the site divides its nodes.
        found = [e for e in found if wanted in nodes[e].get(attribute, "").split(",")] or found
    return found


def _requirements(queue: Attributes) -> Iterator[tuple[str, str]]:
    """Yield each attribute of nodes in which the queue's jobs need a label, with that label."""
    for attribute, value in queue.items():
        if value[:1].isdigit():  # an amount, such as ncpus=2
            continue
        if attribute.startswith(_CHUNK):
            yield f"resources_available.{attribute.removeprefix(_CHUNK)}", value
        elif attribute == "resources_default.neednodes":
            yield "properties", value
