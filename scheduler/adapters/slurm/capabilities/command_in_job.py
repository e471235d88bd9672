"""How Slurm's jobs are recognised on a node, and how srun runs a command beside one."""

import re
from collections.abc import Sequence

from scheduler.adapters.capabilities import CommandInJob
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS, in_batches
from scheduler.adapters.slurm import replies
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import Table
from scheduler.model.commands import Command
from scheduler.model.readings import JobMarks

JOB_MARKS = JobMarks(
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

# These are spelt out because a default from slurm.conf or a profile could take from the job.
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


class SlurmCommandInJob(CommandInJob):
    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """Ask squeue for the numbers of array tasks and heterogeneous components."""
        found = {each: each for each in ids if each.isdecimal()}
        others = set(ids) - set(found)
        submissions = sorted({match[0] for each in others if (match := re.match("[0-9]+", each))})
        for batch in in_batches(submissions, squeue.BATCH_SIZE):
            table = Table(ID_COLUMNS)
            arguments = ("--all", "--noheader", table.format_argument, f"--jobs={','.join(batch)}")
            reply = Client(self.adapter).ask("squeue", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
            if not squeue.knows_no_such_job(reply):
                rows = table.rows(replies.checked_text(reply))
                found |= {row[0]: row[-1] for row in rows if row[0] in others}
        return {listed: own for listed, own in found.items() if own.isdecimal()}

    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        return self.adapter.command("srun", *_srun_arguments(job_id, id_on_nodes, nodes), *argv)


def _srun_arguments(job_id: str, id_on_nodes: str, nodes: Sequence[str]) -> list[str]:
    leader, _, component = job_id.partition("+")
    # A heterogeneous job can only be entered through its first component.
    job = (
        [f"--jobid={leader}", f"--het-group={component}"]
        if component
        else [f"--jobid={id_on_nodes}"]
    )
    size = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", f"--nodelist={','.join(nodes)}"]
    return [*_BESIDE_THE_JOB, *job, *size]
