"""The commands that open a shell in a job of the built-in queue."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.local.client import Client
from scheduler.adapters.shared.capabilities.shells import require_running
from scheduler.model.commands import Command
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import interactive_arguments


class LocalShells(Shells):
    enters_allocation = True
    has_interactive_jobs = True

    def shell_in_job(self, job: JobRecord) -> Command:
        require_running(job)
        return Client(self.adapter).command("shell", job.id)

    def top_of_job(self, job: JobRecord) -> Command:
        require_running(job)
        return Client(self.adapter).command("top", job.id)

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        client = Client(self.adapter)
        arguments = interactive_arguments(client.effective(options))
        command = client.command("interactive", *arguments, f"--job-name={name}")
        return replace(command, directory=directory, fresh_login=True)
