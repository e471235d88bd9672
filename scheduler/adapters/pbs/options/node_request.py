"""Reads `-l nodes=2:qdr:ppn=8+node07`, which is Torque's own and which PBS Pro also takes."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.adapters.pbs.values import read_count

OPTIONS = {"ppn": "cores", "gpus": "gpus"}
# These words look like features, but say how the GPUs are to be set up.
GPU_MODES = ("default", "shared", "exclusive", "exclusive_thread", "exclusive_process", "reseterr")


@dataclass(frozen=True)
class NodeGroup:
    """One part of a node request, between two `+` signs."""

    head: str = "1"  # a count, or the name of one node
    parts: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return read_count(self.head) or 1

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(filter(is_feature, self.parts))

    def amount(self, name: str) -> int | None:
        amounts = dict(part.split("=", 1) for part in self.parts if "=" in part)
        return read_count(amounts.get(name, ""))

    def __str__(self) -> str:
        return ":".join((self.head, *self.parts))


def is_feature(part: str) -> bool:
    return "=" not in part and part not in GPU_MODES


def read_groups(request: str) -> list[NodeGroup]:
    """Return the groups, without what follows a `#`, such as `excl`, which holds for all."""
    groups = []
    for text in request.partition("#")[0].split("+"):
        head, *parts = [part for part in text.split(":") if part] or ["1"]
        if "=" in head:  # nodes=ppn=4
            head, parts = "1", [head, *parts]
        groups.append(NodeGroup(head, tuple(parts)))
    return groups


def pieces(request: str) -> Iterator[tuple[str, str | None, str]]:
    """Yield the text, Job Option and value of each piece, since each is overridden by itself."""
    for at, group in enumerate(read_groups(request)):
        yield f"{'+' if at else '-l nodes='}{group.head}", "nodes", group.head
        for part in group.parts:
            name, _, value = part.partition("=")
            yield part, "features" if is_feature(part) else OPTIONS.get(name), value or part
