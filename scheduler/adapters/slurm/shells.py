"""Commands for a user to paste, for a shell on a compute node."""

import shlex
from dataclasses import replace

from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.options import Option, Word, read_options

_SHELL = "--pty bash -l"
_ONLY_FOR_BATCH = frozenset(
    {"array", "error", "export", "hold", "input", "no-requeue", "open-mode", "output", "parsable"}
    | {"kill-on-invalid-dep", "requeue", "wait", "wrap"}
)


def in_job(job: JobRecord) -> str:
    leader, _, component = job.id.partition("+")
    if component:
        chosen = shlex.join([f"--jobid={leader}", f"--het-group={component}"])
    elif "_" in job.id:  # srun takes only a task's own number
        chosen = f'--jobid="$(squeue -h -j {shlex.quote(job.id)} -o %A)"'
    else:
        chosen = shlex.quote(f"--jobid={job.id}")
    return f"srun {chosen} --overlap --nodes=1 --ntasks=1 {_SHELL}"


def in_new_job(options: JobOptions) -> str:
    further = tuple(
        each.argument
        for each in read_options(map(Word, options.arguments))
        if isinstance(each, Option) and each.name not in _ONLY_FOR_BATCH
    )
    arguments = arguments_for(replace(options, array="", arguments=further))
    if (options.nodes or 1) == 1:
        return f"{shlex.join(['srun', *arguments])} {_SHELL}"
    return f"{shlex.join(['salloc', *arguments])} srun --overlap --nodes=1 --ntasks=1 {_SHELL}"
