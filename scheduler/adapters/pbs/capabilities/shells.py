"""The commands that open a shell on a node of Torque or PBS Pro."""

import shlex
from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

from scheduler.adapters.capabilities import Shells
from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs import submission as pbs_submission
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.capabilities.processes import marked_job
from scheduler.adapters.pbs.options.settings import Setting, read_words
from scheduler.adapters.pbs.script import QsubRules
from scheduler.adapters.shared.capabilities import shells
from scheduler.adapters.shared.capabilities.processes import MarkedJob
from scheduler.model.commands import Command, ShellCommand
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions

_NOT_ATTACHED = "This shell is on the job's node, but could not be made part of the job."


class PbsShells(Shells):
    adapter: PbsAdapter
    enters_allocation = True
    has_interactive_jobs = True
    qsub: ClassVar[QsubRules]
    # The program that adds a session on the node to a job, and its option for a process's id.
    attach: ClassVar[tuple[str, str]]

    def shell_in_job(self, job: JobRecord) -> Command:
        node, marks = self._marked(job)
        program, pid_option = self.attach
        job_id = marks["PBS_JOBID"]
        attach = shlex.join(self.adapter.command(program, "-j", job_id, pid_option).argv)
        # A command that comes by ssh has not read the profile that puts the scheduler on PATH.
        lines = (
            f"export PBS_JOBID={shlex.quote(job_id)}",
            f"bash -lc {shlex.quote(f'{attach} $0')} $$ </dev/null &>/dev/null ||",
            f"echo {shlex.quote(_NOT_ATTACHED)}",
            shells.shell_script(job.directory),
        )
        return shells.over_ssh(self.adapter, node, "\n".join(lines))

    def top_of_job(self, job: JobRecord) -> Command:
        node, marks = self._marked(job)
        return shells.over_ssh(self.adapter, node, shells.top_script(marks))

    def interactive_job(self, options: JobOptions, name: str, directory: str | None) -> Command:
        typed = {each.key for each in read_words(options.arguments) if isinstance(each, Setting)}
        command = self.adapter.command(
            "qsub",
            *pbs_submission.interactive_arguments(self.qsub, options),
            *(() if "-v" in typed else ("-v", shells.TRUE_COLOUR)),  # it would replace the user's
            *("-N", name),
            *(self._start_in(directory) if directory else ()),
            directory=directory,
        )
        return replace(command, fresh_login=True)

    @classmethod
    def shell_to_paste(cls, job: JobRecord) -> ShellCommand:
        node = dict(job.facts).get(jobs.FIRST_NODE, job.nodes)
        return ("ssh", node) if node else ()

    @classmethod
    def interactive_job_to_paste(cls, options: JobOptions) -> ShellCommand:
        return ("qsub", *pbs_submission.interactive_arguments(cls.qsub, options))

    @abstractmethod
    def _start_in(self, directory: str) -> tuple[str, ...]:
        """Return the last arguments of a qsub in this directory, for the shell to start there."""

    def _marked(self, job: JobRecord) -> MarkedJob:
        shells.require_running(job)
        if not (marked := marked_job(self.adapter, job)):
            raise shells.not_running(job)
        return marked
