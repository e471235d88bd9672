"""Asks whether Grid Engine would accept a job."""

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.gridengine import (
    dry_run,
)
from scheduler.adapters.gridengine.client import Client
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission


class GridEngineDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        return dry_run.trial(Client(self.adapter), submission)
