"""Lets a job on Slurm requeue itself."""

import shlex

from scheduler.adapters.capabilities import Requeueing
from scheduler.adapters.shared import sbatch_dialect
from scheduler.adapters.shared.sbatch_dialect import OWN_ID
from scheduler.adapters.slurm import variables
from scheduler.adapters.slurm.client import Client
from scheduler.model.errors import Refused
from scheduler.model.requests import Submission


class SlurmRequeueing(Requeueing):
    arguments = sbatch_dialect.REQUEUE_ARGUMENTS

    def time_limit_seconds(self, submission: Submission) -> int | None:
        return sbatch_dialect.time_limit_seconds(submission)

    def requeue(self) -> str:
        # scontrol would also requeue a job that has just been cancelled. A busy controller is
        # asked again.
        state = self._in_job("squeue", "--noheader", "--format=%T", "--jobs")
        requeue = self._in_job("scontrol", "requeue")
        return (
            f"for _ in 1 2 3; do [[ $({state}) == *RUNNING* ]] && {requeue} && return; "
            "sleep 1; done; false"
        )

    def check(self, submission: Submission) -> None:
        # A program that ended at such a signal would seem to have finished.
        if asked := sbatch_dialect.setting(submission, "signal"):
            raise Refused(
                f"A job that continues is warned by Jobdeck, so remove --signal={asked}. "
                "Time to save, in Job Options, says how early the warning comes."
            )

    def end_time(self) -> str:
        return f"{self._in_job('squeue', '--noheader', '--format=%e', '--jobs')} | head -n 1"

    def _in_job(self, program: str, *arguments: str) -> str:
        command = self.adapter.command(program, *arguments, env=variables.FIXED)
        unset = [f"-u{name}" for name in Client(self.adapter).unwanted_variables(program)]
        return f"{shlex.join(['env', *unset])} {command} {OWN_ID}"
