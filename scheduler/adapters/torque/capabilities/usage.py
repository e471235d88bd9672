"""What running jobs use, as Torque accounts for it."""

from scheduler.adapters.pbs.capabilities.usage import PbsStepUsage
from scheduler.adapters.pbs.values import read_count

USUAL_STAT_RATE_SECONDS = 45


class TorqueStepUsage(PbsStepUsage):
    def step_usage_seconds(self) -> float | None:
        return read_count(self.adapter.server().get("job_stat_rate", "")) or USUAL_STAT_RATE_SECONDS
