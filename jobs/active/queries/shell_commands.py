"""The commands that pages show for a shell on a compute node, each as one line to paste."""

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Shells
from scheduler.model.commands import command_line
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


def shell_in_job(adapter: type[Adapter], job: JobRecord) -> str:
    """Return the line that opens a shell in a running job, or an empty string if none does."""
    shells = adapter.implementation(Shells)
    return command_line(shells.shell_to_paste(job)) if shells else ""


def interactive_job(adapter: type[Adapter], options: JobOptions) -> str:
    """Return the line that starts an interactive job, or an empty string if none does."""
    shells = adapter.implementation(Shells)
    return command_line(shells.interactive_job_to_paste(options)) if shells else ""
