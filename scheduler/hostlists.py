"""Folded lists of node names, such as node[01-03,07]."""

from collections.abc import Sequence
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException


@lru_cache(maxsize=4096)
def expand(nodes: str) -> tuple[str, ...]:
    """Every name in the list. Text that is no host list is taken for one name."""
    if "[" not in nodes:
        return tuple(filter(None, nodes.split(",")))
    try:
        return tuple(NodeSet(nodes, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return (nodes,)


def fold(names: Sequence[str]) -> str:
    try:
        return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return ",".join(names)
