"""What running jobs use, as LoadLeveler accounts for it."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.model.readings import StepReading

USUAL_ACCOUNTING_SECONDS = 300  # JOB_ACCT_Q_POLICY


class LoadLevelerStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        return USUAL_ACCOUNTING_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        summaries = client.find(ids_on_nodes, USAGE_TIMEOUT_SECONDS)
        if not (steps := [step.native_id for step in summaries.steps]):
            return ()
        return llq.read_usage(client.ask("llq", "-l", "-x", *steps, timeout=USAGE_TIMEOUT_SECONDS))
