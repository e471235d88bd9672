"""Builds the API's tree of the jobs that a job waits for, and of the jobs that wait for it."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

MAX_NODES = 100  # This limit applies to each direction separately.
MAX_DEPTH = 20

T = TypeVar("T", bound=Hashable)
Neighbours = Callable[[T], Iterable[tuple[str, T]]]


@dataclass
class Node:
    """One job in a dependency tree."""

    id: str  # The scheduler's id, or empty for a job that has not been submitted.
    name: str = ""
    state: str = ""  # It is empty for a job that the user cannot see.
    after: str = ""  # The condition of the dependency between this job and its parent in the tree.
    children: list["Node"] = field(default_factory=list)


@dataclass(frozen=True)
class Tree:
    earlier: list[Node]
    later: list[Node]
    is_cut: bool


def build(root: T, earlier: Neighbours[T], later: Neighbours[T], node: Callable[[T], Node]) -> Tree:
    """Return the tree around `root`. `earlier` and `later` list a job's direct dependencies."""
    before, after = _branches(root, earlier, node), _branches(root, later, node)
    return Tree(before[0], after[0], is_cut=before[1] or after[1])


def _branches(
    root: T, neighbours: Neighbours[T], node: Callable[[T], Node]
) -> tuple[list[Node], bool]:
    """Return the branches in one direction, and whether they were cut short at a limit.

    The nearest jobs are added first. A job that is reached by two paths is expanded only on the
    first.
    """
    top: list[Node] = []
    waiting, seen, count = deque([(root, top, 1)]), {root}, 0
    while waiting:
        job, children, depth = waiting.popleft()
        for after, other in neighbours(job):
            if (count := count + 1) > MAX_NODES or depth > MAX_DEPTH:
                return top, True
            children.append(child := node(other))
            child.after = after
            if other not in seen:
                seen.add(other)
                waiting.append((other, child.children, depth + 1))
    return top, False
