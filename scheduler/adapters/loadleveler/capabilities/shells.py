"""The commands that open a shell on a node of LoadLeveler."""

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.loadleveler.capabilities.processes import marked_job
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.records import JobRecord
from scheduler.notation import hostlists


class LoadLevelerShells(Shells):
    def shell_in_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        node = marked_job(Client(self.adapter), job).node
        return shells.over_ssh(self.adapter, node, shells.shell_script(job.directory))

    def top_of_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        node, marks = marked_job(Client(self.adapter), job)
        return shells.over_ssh(self.adapter, node, shells.top_script(marks))

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        return ("ssh", hostlists.expand(job.nodes)[0]) if job.nodes else ()
