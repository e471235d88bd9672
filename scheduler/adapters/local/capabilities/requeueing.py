"""Lets a job on the built-in queue requeue itself."""

from scheduler.adapters.capabilities import Requeueing
from scheduler.adapters.local.client import Client
from scheduler.adapters.shared import sbatch_dialect
from scheduler.model.controls import Control
from scheduler.model.requests import Submission


class LocalRequeueing(Requeueing):
    arguments = sbatch_dialect.REQUEUE_ARGUMENTS

    def time_limit_seconds(self, submission: Submission) -> int | None:
        return sbatch_dialect.time_limit_seconds(submission)

    def requeue(self) -> str:
        command = Client(self.adapter).command(Control.REQUEUE)
        return f"{command} {sbatch_dialect.OWN_ID} >/dev/null"
