"""What running jobs use, as Slurm accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.shared.replies import (
    USAGE_TIMEOUT_SECONDS,
)
from scheduler.adapters.slurm import (
    replies,
    sstat,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.readings import StepReading


class SlurmStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        reply = Client(self.adapter).ask(
            "scontrol", "show", "config", timeout=USAGE_TIMEOUT_SECONDS
        )
        return sstat.gather_seconds(replies.checked_text(reply))

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        jobs = f"--jobs={','.join(ids_on_nodes)}"
        reply = Client(self.adapter).ask(
            "sstat", *sstat.ARGUMENTS, jobs, timeout=USAGE_TIMEOUT_SECONDS
        )
        # The number of an array's last task also stands for the array, so steps can come twice.
        return list({(step.job, step.name): step for step in sstat.read_steps(reply)}.values())
