"""How jobs look on a compute node, and how to run something beside one."""

from collections.abc import Sequence

from scheduler.model.readings import JobMarks

MARKS = JobMarks(
    # Builds that allow several slurmd on a machine, such as Debian's, add the node's name.
    cgroups=(
        "slurm/uid_*/job_*",
        "slurm_{node}/uid_*/job_*",
        "system.slice/slurmstepd.scope/job_*",
        "system.slice/{node}_slurmstepd.scope/job_*",
    ),
    daemon="slurmd",
    shepherd="slurmstepd",
    node_variable="SLURMD_NODENAME",
)
ID_COLUMNS = ("JobArrayID", "JobID")

# Spelt out where a default, from slurm.conf or a profile, could take something from the job.
_BESIDE_THE_JOB = (
    "--overlap",
    "--job-name=jobdeck-usage",
    "--quiet",
    "--immediate=5",
    "--ntasks-per-node=1",
    "--cpus-per-task=1",
    "--mem=0",
    "--cpu-bind=none",
    "--mpi=none",
    "--kill-on-bad-exit=0",
    "--wait=0",
    "--input=all",
    "--chdir=/",
)


def srun_arguments(job_id: str, id_on_nodes: str, nodes: Sequence[str]) -> list[str]:
    leader, _, component = job_id.partition("+")
    # A heterogeneous job can only be entered through its first component.
    job = (
        [f"--jobid={leader}", f"--het-group={component}"]
        if component
        else [f"--jobid={id_on_nodes}"]
    )
    size = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", f"--nodelist={','.join(nodes)}"]
    return [*_BESIDE_THE_JOB, *job, *size]
