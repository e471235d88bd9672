"""What running jobs use, as PBS Pro accounts for it."""

from scheduler.adapters.pbs.capabilities.usage import PbsStepUsage

# A node measures a young job more often, but never less often than its $max_check_poll.
USUAL_CHECK_POLL_SECONDS = 120


class PbsProStepUsage(PbsStepUsage):
    def step_usage_seconds(self) -> float | None:
        return USUAL_CHECK_POLL_SECONDS
