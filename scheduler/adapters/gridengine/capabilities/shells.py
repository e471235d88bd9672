"""The commands that open a shell on a node of Grid Engine."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.gridengine import script
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.adapters.gridengine.capabilities.processes import marked_job
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.errors import Refused
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions

# With these, the job could lose its name, its terminal or its place in the queue.
_RESERVED = ("-now", "-pty", "-b", "-noshell", "-nostdin", "-inherit", "-clear", "-@", "-t")
# In a job, SHELL is the queue's shell.
_OWN_SHELL = "export SHELL=${SGE_O_SHELL:-$SHELL}"


class GridEngineShells(Shells):
    has_interactive_jobs = True

    def shell_in_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        node = marked_job(job).node
        # The list of jobs does not have their directories.
        directory = job.directory or one_job.attributes(Client(self.adapter), job).get("cwd")
        return shells.over_ssh(self.adapter, node, shells.shell_script(directory))

    def top_of_job(self, job: JobRecord) -> Command:
        shells.require_running(job)
        node, marks = marked_job(job)
        return shells.over_ssh(self.adapter, node, shells.top_script(marks))

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        typed = _further_arguments(options)
        qrsh = self.adapter.command(
            "qrsh",
            # These come first, because qrsh reads no options after a word that it takes for the
            # command.
            *("-N", name, "-now", "n", "-pty", "y", "-verbose", "-v", "TERM,LANG"),
            *typed,
            *qsub.interactive_arguments(options),
            shells.as_one_line(f"{_OWN_SHELL}; {shells.shell_script(directory)}"),
        )
        qdel = self.adapter.command("qdel", name)
        return shells.stopped_on_hang_up(replace(qrsh, fresh_login=True), qdel)

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        return ("ssh", host) if (host := one_job.master_host(job)) else ()

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        return ("qrsh", "-now", "n", *qsub.interactive_arguments(options))


def _further_arguments(options: JobOptions) -> list[str]:
    words = list(options.arguments)
    while "-N" in words:
        del words[words.index("-N") : words.index("-N") + 2]
    for each in script.switches_in_arguments(words):
        if each.name in _RESERVED:
            raise Refused(f"An interactive job cannot have {each.name}. Remove it.")
    if words and not words[0].startswith("-"):
        raise Refused(f"qrsh would run “{words[0]}” in place of the shell. Remove it.")
    return [*words, "-hard"] if "-soft" in words else words
