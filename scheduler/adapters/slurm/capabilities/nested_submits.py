"""Reads what sbatch prints when a job submits another."""

import re
from collections.abc import Mapping, Sequence

from scheduler.adapters.capabilities import NestedSubmits
from scheduler.adapters.slurm.client import Client

_ANNOUNCED = re.compile(r"(?:Submitted batch job )?([0-9]{1,12})(?:(?:;| on cluster )(\S+))?\s*")


class SlurmNestedSubmits(NestedSubmits):
    program = "sbatch"
    submission_id = "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}"

    def ids_in(self, lines: Sequence[str]) -> Mapping[str, str]:
        found = [match for line in lines if (match := _ANNOUNCED.fullmatch(line))]
        here = Client(self.adapter).cluster_name() if any(each[2] for each in found) else None
        return {each[0]: each[1] for each in found if each[2] in (None, here)}
