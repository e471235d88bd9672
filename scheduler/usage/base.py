"""What every source of usage figures provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.model.records import Sample

# What a source keeps from one round to the next, such as counters and when to try again. It is
# stored as JSON, since the next round may run in another process. It starts empty.
Memory = dict[str, Any]


@dataclass(frozen=True)
class RunningJob:
    id: str  # as in JobRecord
    user: str
    nodes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What one round may look at, and as whom."""

    adapter: Adapter  # as the account that polls
    nodes: Sequence[str]  # that are up, and that this account may try to log in to
    jobs: Sequence[RunningJob]
    owners: Mapping[str, Adapter]  # as each user who has a job running and uses the portal
    seconds: float  # between rounds


@dataclass(frozen=True)
class Round:
    samples: Sequence[Sample] = ()
    problem: str = ""  # for the user: why some figures are missing


class Source(ABC):
    @abstractmethod
    def sample(self, scope: Scope, memory: Memory) -> Round:
        """What is new since the last round. It takes a bounded time, and raises no ClusterError."""

    def history(
        self, nodes: Sequence[str], start: float, end: float, step: float
    ) -> Sequence[Sample]:
        """Whole nodes' past, from a source that keeps it. May raise `Unreachable`."""
        return ()
