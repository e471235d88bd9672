"""Expands and folds lists of node names, such as node[01-03,07]."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

# In other names, NodeSet would take ! & ^ for operators and * ? for wildcards.
_FOLDABLE = re.compile(r"[\w.@-]+", re.ASCII)
_PART = re.compile(r"(?:\[[^][]*]|[^,])+")  # This matches the text between commas outside brackets.


@lru_cache(maxsize=4096)
def expand(nodes: str) -> tuple[str, ...]:
    """Return every name in the list, once. A part that is not a pattern is taken as a name."""
    return tuple(dict.fromkeys(name for part in _PART.findall(nodes) for name in _names(part)))


def fold(names: Sequence[str]) -> str:
    """Return the names as one folded list. Names that cannot be folded come last."""
    if len(names) < 2:  # Most jobs have one node, and NodeSet is slow.
        return "".join(names)
    plain = [name for name in names if _FOLDABLE.fullmatch(name)]
    odd = dict.fromkeys(name for name in names if not _FOLDABLE.fullmatch(name))
    try:
        folded = str(NodeSet.fromlist(plain, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        folded = ",".join(plain)
    return ",".join(filter(None, [folded, *odd]))


def _names(part: str) -> Sequence[str]:
    if "[" not in part:
        return (part,)
    try:
        return tuple(NodeSet(part, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return (part,)
