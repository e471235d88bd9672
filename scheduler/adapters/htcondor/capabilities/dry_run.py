"""Asks whether HTCondor would accept a job."""

from functools import partial

from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.htcondor import (
    dry_run,
    submit_command,
)
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import (
    Submission,
)


class HTCondorDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        return dry_run.trial(
            self.adapter.run, partial(submit_command.build, self.adapter, is_dry=True), submission
        )
