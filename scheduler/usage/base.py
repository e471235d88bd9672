"""Defines what every source of usage samples is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.model.records import Sample

# A source keeps this from one round of sampling to the next, for things such as counters and when
# to try again. It starts empty. The next round may run in another process, so the portal stores it
# as JSON, in `SamplingStatus.memory`, and its keys must not be renamed.
SourceState = dict[str, Any]


@dataclass(frozen=True)
class RunningJob:
    id: str  # The id as in JobRecord.
    user: str
    nodes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The nodes and jobs that one round of sampling covers, and the accounts that it may use."""

    adapter: Adapter  # This runs commands as the account that polls.
    # The nodes that are up, and that the polling account may try to log in to.
    nodes: Sequence[str]
    jobs: Sequence[RunningJob]
    # An adapter for each user who has a job running and uses the portal, which acts as that user.
    owners: Mapping[str, Adapter]
    seconds: float  # The time between rounds.


@dataclass(frozen=True)
class Round:
    """The result of one round of sampling."""

    samples: Sequence[Sample] = ()
    problem: str = ""  # This tells the user why some figures are missing.


class Source(ABC):
    """One way to measure what a cluster's nodes and jobs use."""

    @abstractmethod
    def sample(self, scope: Scope, source_state: SourceState) -> Round:
        """Return the samples that are new since the last round, and update `source_state`.

        This must take a bounded time, and raise no `ClusterError`.
        """

    def history(
        self, nodes: Sequence[str], start: float, end: float, step: float
    ) -> Sequence[Sample]:
        """Return past samples of whole nodes, if the source keeps any. May raise `Unreachable`."""
        return ()
