"""The sources, by the name that the configuration gives them."""

from typing import Literal

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import RecordedUsage
from scheduler.usage.accounting import AccountingSource
from scheduler.usage.base import Source
from scheduler.usage.by_ssh import SshSource
from scheduler.usage.by_step import StepSource
from scheduler.usage.prometheus import PrometheusSource
from scheduler.usage.promql import PrometheusSettings
from scheduler.usage.recorded import RecordedSource

__all__ = ["PrometheusSettings", "SourceName", "make_source"]

SourceName = Literal["auto", "scheduler", "srun", "prometheus"]


def make_source(
    name: SourceName, adapter: type[Adapter], prometheus: PrometheusSettings | None
) -> Source:
    if name == "prometheus":
        if prometheus is None:
            raise ValueError('The source "prometheus" needs prometheus_url.')
        jobs = (
            RecordedSource(whole_node=False) if adapter.has(RecordedUsage) else AccountingSource()
        )
        return PrometheusSource(prometheus, jobs)
    if adapter.has(RecordedUsage):
        return RecordedSource()
    if name == "scheduler" or not adapter.compute_nodes.belong_to_site:
        return AccountingSource()
    return StepSource() if name == "srun" else SshSource()
