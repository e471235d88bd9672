"""What running jobs use, as Torque or PBS Pro accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import is_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.shared.replies import (
    USAGE_TIMEOUT_SECONDS,
)
from scheduler.model.readings import StepReading


class PbsStepUsage(StepUsage):
    adapter: PbsAdapter

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        asked = dict.fromkeys(filter(is_id, ids_on_nodes))
        found, _ = self.adapter.jobs_by_id(list(asked), USAGE_TIMEOUT_SECONDS)
        running = {job[ID]: job for job in found if job.get("job_state") == "R"}
        return [
            jobs.step_reading(job)
            for job_id, job in running.items()
            if job_id in asked and "resources_used.cput" in job
        ]
