"""What the running steps of Slurm's jobs have used, from sstat.

Only the totals are read. The smallest and largest memory of a step's tasks are peaks, not present
values, so they cannot split a step among its nodes.
"""

import re
from collections.abc import Sequence

from scheduler.adapters.capabilities import StepUsage
from scheduler.adapters.shared.replies import USAGE_TIMEOUT_SECONDS
from scheduler.adapters.slurm import replies, values
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import errors_in
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.readings import StepReading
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
_JOB_IS_OVER = re.compile(r"couldn't get steps|no steps running|not found running|Invalid job id")
_NOT_GATHERED = re.compile(r"^JobAcctGatherType\s*=\s*(\S+/none|\(null\))", re.MULTILINE)
_FREQUENCY = re.compile(r"^JobAcctGatherFrequency\s*=\s*(?:\S*task=)?([0-9]{1,6})\b", re.MULTILINE)


class SlurmStepUsage(StepUsage):
    def step_usage_seconds(self) -> float | None:
        client = Client(self.adapter)
        reply = client.ask("scontrol", "show", "config", timeout=USAGE_TIMEOUT_SECONDS)
        return _gather_seconds(replies.checked_text(reply))

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        client = Client(self.adapter)
        jobs = f"--jobs={','.join(ids_on_nodes)}"
        reply = client.ask("sstat", *SSTAT_ARGUMENTS, jobs, timeout=USAGE_TIMEOUT_SECONDS)
        # The number of an array's last task also stands for the array, so steps can come twice.
        return list({(step.job, step.name): step for step in _read_steps(reply)}.values())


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
