"""What running jobs use, as Torque or PBS Pro accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import is_id
from scheduler.adapters.pbs.jobs import ID, hosts
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_duration, read_size
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.model.readings import StepReading


class PbsStepUsage(StepUsage):
    adapter: PbsAdapter

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        asked = dict.fromkeys(filter(is_id, ids_on_nodes))
        found, _ = self.adapter.jobs_by_id(list(asked), USAGE_TIMEOUT_SECONDS)
        running = {job[ID]: job for job in found if job.get("job_state") == "R"}
        return [
            _step_reading(job)
            for job_id, job in running.items()
            if job_id in asked and "resources_used.cput" in job
        ]


def _step_reading(job: Attributes) -> StepReading:
    return StepReading(
        job=job[ID],
        name="job",
        nodes=hosts(job),
        cpu_seconds=read_duration(job.get("resources_used.cput", "")),
        memory_bytes=read_size(job.get("resources_used.mem", "")),
        clock=read_duration(job.get("resources_used.walltime", "")),
    )
