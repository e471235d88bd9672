"""Runs a command beside a job on Slurm."""

import re
from collections.abc import Sequence

from scheduler.adapters.capabilities import CommandInJob
from scheduler.adapters.shared.replies import (
    USAGE_TIMEOUT_SECONDS,
    in_batches,
)
from scheduler.adapters.slurm import (
    on_nodes,
    replies,
    squeue,
)
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import Table
from scheduler.model.commands import Command


class SlurmCommandInJob(CommandInJob):
    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """An array's task and a heterogeneous job's component each have a number of their own."""
        found = {each: each for each in ids if each.isdecimal()}
        others = set(ids) - set(found)
        submissions = sorted({match[0] for each in others if (match := re.match("[0-9]+", each))})
        for batch in in_batches(submissions, squeue.BATCH_SIZE):
            table = Table(on_nodes.ID_COLUMNS)
            arguments = ("--all", "--noheader", table.format_argument, f"--jobs={','.join(batch)}")
            reply = Client(self.adapter).ask("squeue", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
            if not squeue.knows_no_such_job(reply):
                rows = table.rows(replies.checked_text(reply))
                found |= {row[0]: row[-1] for row in rows if row[0] in others}
        return {listed: own for listed, own in found.items() if own.isdecimal()}

    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        return self.adapter.command(
            "srun", *on_nodes.srun_arguments(job_id, id_on_nodes, nodes), *argv
        )
