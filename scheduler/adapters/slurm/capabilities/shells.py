"""The commands that open a shell on a node of Slurm."""

from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.model.commands import ShellCommand, Substitution
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.options import Option, Word, read_options

_SHELL = ("--pty", "bash", "-l")
_ONE_TASK_BESIDE = ("--overlap", "--nodes=1", "--ntasks=1")
_ONLY_FOR_BATCH = frozenset(
    {"array", "error", "export", "hold", "input", "no-requeue", "open-mode", "output", "parsable"}
    | {"kill-on-invalid-dep", "requeue", "wait", "wrap"}
)


class SlurmShells(Shells):
    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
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
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        further = tuple(
            each.argument
            for each in read_options(map(Word, options.arguments))
            if isinstance(each, Option) and each.name not in _ONLY_FOR_BATCH
        )
        arguments = arguments_for(replace(options, array="", arguments=further))
        if (options.nodes or 1) == 1:
            return ("srun", *arguments, *_SHELL)
        return ("salloc", *arguments, "srun", *_ONE_TASK_BESIDE, *_SHELL)
