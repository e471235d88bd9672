"""What running jobs use, as HTCondor accounts for it."""

import re
from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.listing import jobs
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.chunks import in_chunks
from scheduler.model.readings import StepReading

UPDATE_INTERVALS = ("SHADOW_QUEUE_UPDATE_INTERVAL", "STARTER_UPDATE_INTERVAL")
DEFAULT_UPDATE_SECONDS = 900


class HTCondorStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        client = Client(self.adapter)
        reply = client.ask("condor_config_val", *UPDATE_INTERVALS, timeout=USAGE_TIMEOUT_SECONDS)
        seconds = [int(word) for word in re.findall(r"(?m)^[0-9]{1,9}$", reply.text)]
        return max(seconds) if len(seconds) == len(UPDATE_INTERVALS) else DEFAULT_UPDATE_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        wanted = set(filter(job_ids.JOB.fullmatch, ids_on_nodes))
        readings = []
        for batch in in_chunks(sorted({each.partition(".")[0] for each in wanted})):
            running = ("-constraint", f"JobStatus == 2 && {job_ids.in_clusters(batch)}")
            ads = client.queue(
                *running, attributes=jobs.USAGE_ATTRIBUTES, timeout=USAGE_TIMEOUT_SECONDS
            )
            readings += [jobs.read_usage(ad) for ad in ads.readable]
        return [each for each in readings if each and each.job in wanted]
