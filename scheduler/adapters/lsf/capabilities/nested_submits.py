"""Reads what bsub prints when a job on LSF submits another."""

from collections.abc import Mapping, Sequence

from scheduler.adapters.capabilities import NestedSubmits
from scheduler.adapters.lsf.submission import SUBMITTED


class LsfNestedSubmits(NestedSubmits):
    program = "bsub"
    submission_id = "$LSB_JOBID"

    def ids_in(self, lines: Sequence[str]) -> Mapping[str, str]:
        return {line: match[1] for line in lines if (match := SUBMITTED.match(line))}
