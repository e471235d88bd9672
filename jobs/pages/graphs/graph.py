"""Defines the graph that is drawn: jobs, with their states, and the links between them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from jobs.pages.states import Progress
from scheduler.model.dags import Link
from scheduler.model.dependencies import After
from scheduler.model.states import State

MAX_CHAIN = 2000  # The most jobs of a chain that are drawn.
CONDITIONS: dict[str, str] = {
    After.SUCCESS: "succeeds",
    After.END: "ends",
    After.FAILURE: "fails",
    After.START: "starts",
    After.OTHER: "meets a condition",
}

T = TypeVar("T", bound=Hashable)


class HasPage(Protocol):
    def get_absolute_url(self) -> str: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    key: str  # Links name the node by this.
    name: str
    state: str = ""  # It is empty for a job that the user cannot see.
    note: str = ""  # A few words on the state, such as “exit code 3”.
    job_id: str = ""  # The scheduler's id, if it has one.
    page: HasPage | None = None
    has_output: bool = False  # Whether `page` is a queue entry's, with output to show.


@dataclass(frozen=True)
class Graph:
    nodes: Sequence[Node]
    links: Sequence[Link]
    current: str = ""  # The key of the node whose page this is.
    is_cut: bool = False  # Whether further jobs of a chain were left out.

    def __bool__(self) -> bool:
        return bool(self.nodes)

    @property
    def progress(self) -> Progress:
        return progress_of(self.nodes)

    def matching(self, state: str, words: str) -> list[Node]:
        """Return the nodes in this state, if one is given, that have all the words."""
        wanted = words.casefold().split()
        return [
            node
            for node in self.nodes
            if state in ("", node.state)
            and all(each in node.name.casefold() or each == node.job_id for each in wanted)
        ]


def progress_of(nodes: Iterable[Node]) -> Progress:
    return Progress(Counter(State(each.state) for each in nodes if each.state))


def note_in(state_label: str) -> str:
    """Return what follows the state in a label such as “Failed: exit code 3”."""
    return state_label.partition(": ")[2]


def connected_to(root: T, pairs: Iterable[tuple[T, T]]) -> tuple[list[T], bool]:
    """Return all that the pairs join to `root`, nearest first, and whether that was cut short."""
    neighbours = defaultdict(list)
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
    found, seen = [root], {root}
    for each in found:  # The list grows meanwhile.
        new = [other for other in dict.fromkeys(neighbours[each]) if other not in seen]
        seen.update(new)
        found += new
    return found[:MAX_CHAIN], len(found) > MAX_CHAIN
