"""The commands that open a shell on a node of LoadLeveler."""

from scheduler.adapters.capabilities import Shells
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.notation import hostlists


class LoadLevelerShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        return ("ssh", hostlists.expand(job.nodes)[0]) if job.nodes else ()
