"""What running jobs use, as Grid Engine accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.gridengine import replies, values
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qstat
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.model.readings import StepReading
from scheduler.notation import hostlists


class GridEngineStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        client = Client(self.adapter)
        text = replies.ERRORS.checked_text(
            client.ask("qconf", "-sconf", timeout=USAGE_TIMEOUT_SECONDS)
        )
        found = replies.settings(text, "load_report_time")
        return values.duration(found[0]["load_report_time"]) if found else None

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        wanted = set(ids_on_nodes)
        known = client.job_info({each.partition(".")[0] for each in wanted}, USAGE_TIMEOUT_SECONDS)
        readings = []
        for job in qstat.listing(client.entries_of(known, USAGE_TIMEOUT_SECONDS), {}, {}).jobs:
            if job.id not in wanted or not job.nodes:
                continue
            if usage := known[job.submission_id].usage.get(int(job.id.partition(".")[2] or 1)):
                reading = StepReading(
                    job=job.id,
                    name="job",
                    nodes=hostlists.expand(job.nodes),
                    cpu_seconds=usage.get("cpu"),
                    memory_bytes=usage.get("rss") or usage.get("vmem"),
                    clock=usage.get("wallclock"),
                )
                readings.append(reading)
        return readings
