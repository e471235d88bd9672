"""The commands that open a shell on a node of LSF."""

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.lsf import submission as bsub
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class LsfShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        return ("battach", "-L", "/bin/bash", job.id)

    @classmethod
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        return bsub.interactive_job(options)
