"""The sources of usage samples, and `make_source`, which picks one from a cluster's settings.

- `accounting` asks the scheduler what its running steps use.
- `ssh` and `job_step` run the probe on nodes. `probe_base` has what the two share.
- `prometheus` queries a site's Prometheus, as `prometheus_settings` describes.
- `recorded` fetches what the built-in queue has measured itself.

To add a source, subclass `Source` in a new module, and add it to `SourceName` and `make_source`.
"""

from typing import Literal

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import RecordedUsage
from scheduler.usage.base import Source
from scheduler.usage.sources.accounting import AccountingSource
from scheduler.usage.sources.job_step import StepSource
from scheduler.usage.sources.prometheus import PrometheusSource
from scheduler.usage.sources.prometheus_settings import PrometheusSettings
from scheduler.usage.sources.recorded import RecordedSource
from scheduler.usage.sources.ssh import SshSource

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
