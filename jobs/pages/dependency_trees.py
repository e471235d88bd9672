"""A job with those that it waits for and those that wait for it."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from scheduler.model.dependencies import After

MOST_NODES = 100  # in each direction
MOST_DEPTH = 20
CONDITIONS: dict[str, str] = {
    After.SUCCESS: "succeeds",
    After.END: "ends",
    After.FAILURE: "fails",
    After.START: "starts",
    After.OTHER: "meets a condition",
}

T = TypeVar("T", bound=Hashable)
Neighbours = Callable[[T], Iterable[tuple[str, T]]]


@dataclass
class Node:
    id: str  # the scheduler's; empty for a job that has not been submitted
    name: str = ""
    address: str = ""
    state: str = ""  # empty for a job that cannot be seen
    state_label: str = ""
    after: str = ""  # the condition that joins it to its parent
    children: list["Node"] = field(default_factory=list)

    @property
    def condition(self) -> str:
        return CONDITIONS[self.after]


@dataclass(frozen=True)
class Tree:
    earlier: list[Node]
    later: list[Node]
    is_cut: bool

    def __bool__(self) -> bool:
        return bool(self.earlier or self.later)


def grow(root: T, earlier: Neighbours[T], later: Neighbours[T], node: Callable[[T], Node]) -> Tree:
    before, after = _branches(root, earlier, node), _branches(root, later, node)
    return Tree(before[0], after[0], is_cut=before[1] or after[1])


def _branches(
    root: T, neighbours: Neighbours[T], node: Callable[[T], Node]
) -> tuple[list[Node], bool]:
    """The nearest first. A job that is reached by two ways is followed from the first only."""
    top: list[Node] = []
    waiting, seen, count = deque([(root, top, 1)]), {root}, 0
    while waiting:
        job, children, depth = waiting.popleft()
        for after, other in neighbours(job):
            if (count := count + 1) > MOST_NODES or depth > MOST_DEPTH:
                return top, True
            children.append(made := node(other))
            made.after = after
            if other not in seen:
                seen.add(other)
                waiting.append((other, made.children, depth + 1))
    return top, False
