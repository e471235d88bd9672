"""The sources, by the name that the configuration gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scheduler.adapters.base import Adapter
from scheduler.usage.base import Memory, Round, Scope, Source
from scheduler.usage.recorded import RecordedSource

SourceName = Literal["auto", "scheduler", "srun", "prometheus"]


@dataclass(frozen=True, kw_only=True)
class PrometheusSettings:
    url: str
    host_label: str = "instance"
    # A regular expression for that label's whole value. Its first group is the node's name.
    host_pattern: str = r"([^.:]+).*"
    queries: Mapping[str, str] = field(default_factory=dict)  # by Sample's field; "" turns one off


def make_source(
    name: SourceName, adapter: type[Adapter], prometheus: PrometheusSettings | None
) -> Source:
    return RecordedSource() if adapter.records_usage else _Nothing()


class _Nothing(Source):
    def sample(self, scope: Scope, memory: Memory) -> Round:
        return Round()
