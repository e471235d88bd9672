"""The commands that open a shell on a node of Torque or PBS Pro."""

from typing import ClassVar

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs import submission as pbs_submission
from scheduler.adapters.pbs.script import QsubRules
from scheduler.model.commands import ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions


class PbsShells(Shells):
    qsub: ClassVar[QsubRules]

    @classmethod
    def shell_in_job(cls, job: JobRecord) -> ShellCommand:
        node = dict(job.facts).get(jobs.FIRST_NODE, job.nodes)
        return ("ssh", node) if node else ()

    @classmethod
    def interactive_job(cls, options: JobOptions) -> ShellCommand:
        return pbs_submission.interactive_job(cls.qsub, options)
