"""The commands that open a shell on a node of LSF."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.lsf import submission as bsub
from scheduler.adapters.lsf.capabilities.processes import marked_job
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class LsfShells(Shells):
    enters_allocation = True
    has_interactive_jobs = True

    def shell_in_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        battach = self.adapter.command("battach", job.id)
        script = f'exec "$0" -L {shells.USERS_SHELL} "$1"'
        return replace(battach, argv=("bash", "-c", script, *battach.argv))

    def top_of_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        # battach passes no arguments to the program that it starts.
        node, marks = marked_job(Client(self.adapter), job)
        return shells.over_ssh(self.adapter, node, shells.top_script(marks))

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        # The job gets bsub's own directory and variables.
        arguments = bsub.interactive_arguments(options, name)
        command = self.adapter.command("bsub", *arguments, directory=directory)
        script = f'{shells.TRUE_COLOUR} exec "$0" "$@" {shells.USERS_SHELL} -l'
        return replace(command, argv=("bash", "-c", script, *command.argv), fresh_login=True)

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        return ("battach", "-L", "/bin/bash", job.id)

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        return ("bsub", *bsub.interactive_arguments(options), "bash")
