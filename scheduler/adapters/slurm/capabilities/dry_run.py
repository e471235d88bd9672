"""Asks whether Slurm would accept a job."""

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.slurm import (
    dry_run,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission


class SlurmDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        return dry_run.trial(self.adapter, Client(self.adapter).ask, submission)
