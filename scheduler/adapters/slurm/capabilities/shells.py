"""The commands that open a shell on a node of Slurm."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.shared.capabilities import shells
from scheduler.adapters.slurm.capabilities.usage import (
    SlurmCommandInJob,
    process_marks,
    step_arguments,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.commands import Command, ShellCommand, Substitution
from scheduler.model.errors import Refused
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions
from scheduler.notation import hostlists
from scheduler.sbatch.arguments import interactive_arguments

_SHELL = ("--pty", "bash", "-l")
_ONE_TASK_BESIDE = ("--overlap", "--nodes=1", "--ntasks=1")
# These are spelt out because a default from slurm.conf or a profile could take from the job.
_TERMINAL_BESIDE = (
    *("--overlap", "--job-name=jobdeck-shell", "--immediate=20", "--mem=0", "--cpu-bind=none"),
    *("--mpi=none", "--export=ALL", "--chdir=/", "--quiet", "--pty"),
)
# An interactive step holds none of the job's resources, so srun works inside it.
_TERMINAL_OF_ALLOCATION = ("--interactive", "--preserve-env", "--mpi=none", "--export=ALL", "--pty")
# With these defaults from a profile, the job would not wait, or would go to another cluster.
_UNWANTED_VARIABLES = ("SALLOC_IMMEDIATE", "SALLOC_CLUSTERS")


class SlurmShells(Shells):
    enters_allocation = True
    has_interactive_jobs = True

    def shell_in_job(self, job: JobRecord) -> Command:
        return self._beside(job, self._id_on_nodes(job), shells.shell_script(job.directory))

    def top_of_job(self, job: JobRecord) -> Command:
        number = self._id_on_nodes(job)
        return self._beside(job, number, shells.top_script(process_marks(job.id, number)))

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        arguments = interactive_arguments(options)
        if any(each.startswith("--clusters=") for each in arguments):
            raise Refused(
                "With --clusters (-M), Jobdeck could neither follow nor stop the job. "
                "Remove that, and choose the cluster in the form."
            )
        step = (*self.adapter.command("srun").argv, *_TERMINAL_OF_ALLOCATION)
        shell = ("bash", "-c", shells.shell_script(None))
        salloc = self.adapter.command(
            "salloc", *arguments, f"--job-name={name}", *step, *shell, directory=directory
        )
        return replace(self._pinned(salloc, "salloc", *_UNWANTED_VARIABLES), fresh_login=True)

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        leader, _, component = job.id.partition("+")
        chosen: ShellCommand
        if component:
            chosen = (f"--jobid={leader}", f"--het-group={component}")
        elif "_" in job.id:  # srun takes only a task's own number
            chosen = (Substitution("--jobid=", ("squeue", "-h", "-j", job.id, "-o", "%A")),)
        else:
            chosen = (f"--jobid={job.id}",)
        return ("srun", *chosen, *_ONE_TASK_BESIDE, *_SHELL)

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        arguments = interactive_arguments(options)
        if (options.nodes or 1) == 1:
            return ("srun", *arguments, *_SHELL)
        return ("salloc", *arguments, "srun", *_ONE_TASK_BESIDE, *_SHELL)

    def _id_on_nodes(self, job: JobRecord) -> str:
        shells.require_running(job)
        number = SlurmCommandInJob(self.adapter).ids_on_nodes([job.id]).get(job.id)
        if not number or not job.nodes:
            raise shells.not_running(job)
        return number

    def _beside(self, job: JobRecord, id_on_nodes: str, script: str) -> Command:
        step = step_arguments(job.id, id_on_nodes, hostlists.expand(job.nodes)[:1])
        srun = self.adapter.command("srun", *step, *_TERMINAL_BESIDE, "bash", "-c", script)
        return self._pinned(srun, "srun")

    def _pinned(self, command: Command, program: str, *also_unset: str) -> Command:
        unset = (*also_unset, *Client(self.adapter).unwanted_variables(program))
        return replace(command, argv=("env", *(f"-u{name}" for name in unset), *command.argv))
