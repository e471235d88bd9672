"""What running jobs use, as LSF accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import replies, values
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import bjobs
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.model.readings import StepReading

DEFAULT_USAGE_SECONDS = 30


class LsfStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        client = Client(self.adapter)
        return values.count(client.parameters().get("SBD_SLEEP_TIME", "")) or DEFAULT_USAGE_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        wanted = list(filter(job_ids.SYNTAX.is_valid, ids_on_nodes))
        if not wanted:
            return ()
        reply = client.bjobs(bjobs.USAGE_FIELDS, wanted, USAGE_TIMEOUT_SECONDS)
        entries = replies.entries(reply)
        return bjobs.read_usage(entries, client.units_for(entries))
