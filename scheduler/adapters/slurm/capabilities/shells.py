"""The commands that open a shell on a node of Slurm."""

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.slurm import (
    shells,
)
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class SlurmShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        return shells.in_job(job)

    @classmethod
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        return shells.in_new_job(options)
