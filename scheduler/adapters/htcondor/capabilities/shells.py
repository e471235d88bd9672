"""The commands that open a shell on a node of HTCondor."""

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class HTCondorShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        return ("condor_ssh_to_job", job.id) if job_ids.JOB.fullmatch(job.id) else ()

    @classmethod
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        return condor_submit.interactive_job(options)
