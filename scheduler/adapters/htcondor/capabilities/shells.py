"""The commands that open a shell on a node of HTCondor."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.htcondor.variables import for_polled_schedd
from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions

# HTCondor keeps a job running, and its output on the node, for as long as a session is open.
_END_WITH_JOB = """
if kill -0 $_CONDOR_JOB_PIDS 2>/dev/null; then
    ( (while kill -0 $$; do kill -0 $_CONDOR_JOB_PIDS || kill -HUP $$; sleep 2; done) &>/dev/null &)
fi
"""


class HTCondorShells(Shells):
    enters_allocation = True
    has_interactive_jobs = True

    def shell_in_job(self, job: JobRecord) -> Command:
        # The session starts where the job runs, which is a scratch directory if files are sent.
        return self._in_job(job, _END_WITH_JOB + shells.shell_script(None))

    def top_of_job(self, job: JobRecord) -> Command:
        return self._in_job(job, shells.top_script({}, "_CONDOR_SCRATCH_DIR"))

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        command = self.adapter.command(
            "condor_submit",
            *condor_submit.interactive_arguments(options),
            *("-append", "getenv=$(getenv:COLORTERM)"),  # unless the site's own file has getenv
            *options.arguments,
            *("-batch-name", name, "-append", f'+JobBatchName="{name}"'),
            directory=directory,
        )
        remove = self.adapter.command("condor_rm", "-constraint", f'JobBatchName == "{name}"')
        job = shells.stopped_on_hang_up(replace(command, fresh_login=True), remove)
        return for_polled_schedd(job, self.adapter.installation)

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        return ("condor_ssh_to_job", job.id) if job_ids.JOB.fullmatch(job.id) else ()

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        return ("condor_submit", *condor_submit.interactive_arguments(options))

    def _in_job(self, job: JobRecord, script: str) -> Command:
        shells.require_running(job)
        if not job_ids.JOB.fullmatch(job.id):
            raise shells.not_running(job)
        command = self.adapter.command(
            "condor_ssh_to_job",
            "-auto-retry",
            "-ssh",
            "ssh -tt -enone",
            job.id,
            shells.as_one_line(script),
        )
        return for_polled_schedd(command, self.adapter.installation)
