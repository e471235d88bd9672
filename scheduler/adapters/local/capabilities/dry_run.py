"""Asks whether the built-in queue would accept a job."""

from functools import partial

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.local import dry_run
from scheduler.adapters.local.client import Client
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import (
    Submission,
)


class LocalDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        return dry_run.trial(
            self.adapter.run, partial(Client(self.adapter).submit_command, "try"), submission
        )
