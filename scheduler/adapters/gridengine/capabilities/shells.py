"""The commands that open a shell on a node of Grid Engine."""

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class GridEngineShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        return ("ssh", host) if (host := one_job.master_host(job)) else ()

    @classmethod
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        return qsub.interactive_job(options)
