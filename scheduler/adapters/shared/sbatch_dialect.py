"""How scripts for sbatch are written. Slurm's adapter and the built-in queue's share this."""

from scheduler.adapters.declarations import Dialect
from scheduler.model.requests import JobOptions, Starter, Submission
from scheduler.notation.scripts import bash_script
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.header import PREFIX
from scheduler.sbatch.script import readable_settings
from scheduler.sbatch.values import parse_time

# The last task of an array has the array's own id in SLURM_JOB_ID, which would mean every task.
OWN_ID = '"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"'
REQUEUE_ARGUMENTS = ("--requeue", "--open-mode=append")
MAX_NAME_BYTES = 200  # leaves room for the rest of a file's name that has it
DIALECT = Dialect(
    name=PREFIX,
    variable_prefixes=("SLURM_", "SLURMD_"),
    job_id="$SLURM_JOB_ID",
    task_id="${SLURM_ARRAY_TASK_ID}",
    cores="${SLURM_CPUS_PER_TASK:-1}",
    parallel_example="""\
echo "Job $SLURM_JOB_ID has the nodes $SLURM_JOB_NODELIST."

# srun starts one copy for each task. An MPI program is started the same way.
srun bash -c 'echo "Task $SLURM_PROCID of $SLURM_NTASKS runs on $SLURMD_NODENAME"'""",
)


def job_name(name: str) -> str:
    """Return a name that is safe in a file's name: a slash makes `--output=%x.out` fail."""
    plain = "".join(each if each.isprintable() and each != "/" else "_" for each in name.strip())
    return plain.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip() or "job"


def setting(submission: Submission, name: str) -> str:
    """Return the value that the further arguments, or else the script, give an sbatch option."""
    return readable_settings(submission.script_text, submission.options.arguments).get(name, "")


def time_limit_seconds(submission: Submission) -> int | None:
    given = readable_settings(submission.script_text, arguments_for(submission.options))
    try:
        return parse_time(given.get("time", "0"))
    except ValueError:
        return None


def starter(body: str, options: JobOptions) -> Starter:
    logs = []
    if options.array:
        logs = ["--output=output-%A_%a.log"]
    elif options != JobOptions():
        logs = ["--output=output-%j.log", "--error=errors-%j.log"]
    directives = [f"{PREFIX} {each}" for each in (*arguments_for(options), *logs)]
    return Starter({"job.sh": bash_script(directives, body)}, "job.sh")
