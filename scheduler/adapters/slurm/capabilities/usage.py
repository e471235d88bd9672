"""Measures Slurm's running jobs: by sstat's figures, or by a command that srun runs beside them.

Of sstat's figures, only the totals are read. The smallest and largest memory of a step's tasks are
peaks, not present values, so they cannot split a step among its nodes.
"""

import re
from collections.abc import Sequence

from scheduler.adapters.capabilities import CommandInJob, StepUsage
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.adapters.slurm import replies, values
from scheduler.adapters.slurm.client import CLUSTER_NAME, Client
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import Table, errors_in
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import Unreachable
from scheduler.model.readings import JobMarks, StepReading
from scheduler.notation import hostlists

SSTAT_ARGUMENTS = (
    "--allsteps",
    "--noheader",
    "--parsable2",
    "--noconvert",
    "--format=JobID,Nodelist,TRESUsageInTot",
)
DEFAULT_GATHER_SECONDS = 30

_ROW = re.compile(r"^([0-9_+]+)\.([\w+]+)\|([^|\n]+)\|([^|\n]*)$", re.MULTILINE)
_JOB_IS_OVER = re.compile(
    r"couldn't get steps|no steps running|not found running|Invalid job id", re.IGNORECASE
)
_NOT_GATHERED = re.compile(r"^JobAcctGatherType\s*=\s*(\S+/none|\(null\))", re.MULTILINE)
_FREQUENCY = re.compile(r"^JobAcctGatherFrequency\s*=\s*(?:\S*task=)?([0-9]{1,6})\b", re.MULTILINE)

JOB_MARKS = JobMarks(
    # Builds that allow several slurmd on a machine, such as Debian's, add the node's name.
    cgroups=(
        "slurm/uid_*/job_*",
        "slurm_{node}/uid_*/job_*",
        # The slice is cgroup.conf's CgroupSlice. From 26.05, a job's name is like sEKNKTV3WPV500.
        "*/slurmstepd.scope/job_*",
        "*/slurmstepd.scope/s[0-9A-Z]*",
        "*/{node}_slurmstepd.scope/job_*",
        "*/{node}_slurmstepd.scope/s[0-9A-Z]*",
    ),
    shepherd_cgroups="step_*/slurm",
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


class SlurmStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        client = Client(self.adapter)
        reply = client.ask("scontrol", "show", "config", timeout=USAGE_TIMEOUT_SECONDS)
        configuration = replies.checked_text(reply)
        # sstat cannot be told a cluster, and would report on other jobs that have the same ids.
        own = Client(self.adapter, is_local=True).cluster_name()
        if (named := CLUSTER_NAME.search(configuration)) and named[1] != own:
            return None
        return _gather_seconds(configuration)

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        jobs = f"--jobs={','.join(ids_on_nodes)}"
        reply = client.ask("sstat", *SSTAT_ARGUMENTS, jobs, timeout=USAGE_TIMEOUT_SECONDS)
        # The number of an array's last task also stands for the array, so steps can come twice.
        return list({(step.job, step.name): step for step in _read_steps(reply)}.values())


class SlurmCommandInJob(CommandInJob):
    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """Ask squeue for the numbers of array tasks and heterogeneous components."""
        found = {each: each for each in ids if each.isdecimal()}
        others = set(ids) - set(found)
        submissions = sorted({match[0] for each in others if (match := re.match("[0-9]+", each))})
        for batch in in_chunks(submissions, squeue.BATCH_SIZE):
            table = Table(ID_COLUMNS)
            arguments = ("--all", "--noheader", table.format_argument, f"--jobs={','.join(batch)}")
            reply = Client(self.adapter).ask("squeue", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
            if not squeue.knows_no_such_job(reply):
                rows = table.rows(reply)
                found |= {row[0]: row[-1] for row in rows if row[0] in others}
        return {listed: own for listed, own in found.items() if own.isdecimal()}

    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        step = step_arguments(job_id, id_on_nodes, nodes)
        srun = self.adapter.command("srun", *_BESIDE_THE_JOB, *step, *argv)
        return Client(self.adapter).prepared("srun", srun)


def _read_steps(reply: Reply) -> list[StepReading]:
    steps = [_step(*row) for row in _ROW.findall(reply.text)]
    errors = errors_in(reply)
    has_failed = any(not _JOB_IS_OVER.search(line) for line in errors)
    if not steps and (has_failed or (reply.exit_code != 0 and not errors)):
        raise Unreachable(reply.complaint)
    return steps


def _gather_seconds(configuration: str) -> float | None:
    if _NOT_GATHERED.search(configuration):
        return None
    match = _FREQUENCY.search(configuration)
    return int(match[1]) if match else DEFAULT_GATHER_SECONDS


def _step(job: str, name: str, nodes: str, usage: str) -> StepReading:
    return StepReading(
        job=job,
        name=name,
        nodes=hostlists.expand(nodes),
        cpu_seconds=values.cpu_seconds(values.amounts(usage).get("cpu", "")),
        memory_bytes=values.memory_used(usage),
        is_placeholder=name == "extern",
    )


def step_arguments(job_id: str, id_on_nodes: str, nodes: Sequence[str]) -> list[str]:
    """Return srun's arguments for one task on each of these nodes of a running job."""
    leader, _, component = job_id.partition("+")
    # A heterogeneous job can only be entered through its first component.
    job = (
        [f"--jobid={leader}", f"--het-group={component}"]
        if component
        else [f"--jobid={id_on_nodes}"]
    )
    size = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", f"--nodelist={','.join(nodes)}"]
    return [*job, *size]


def process_marks(job_id: str, id_on_nodes: str) -> dict[str, str]:
    """Return the variables by which a job's processes are known on its nodes."""
    # Every component of a heterogeneous job runs under the number of the first.
    leader, _, component = job_id.partition("+")
    return {"SLURM_JOB_ID": leader if component else id_on_nodes}
