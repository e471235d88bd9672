"""Torque's adapter: the declarations, and what differs from PBS Pro in the core."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from scheduler.adapters.base import Capability
from scheduler.adapters.declarations import (
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.pbs import control, replies
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.capabilities.origin import PbsOrigin
from scheduler.adapters.pbs.capabilities.privacy import PbsPrivacy
from scheduler.adapters.pbs.capabilities.processes import PbsProcesses
from scheduler.adapters.pbs.capabilities.spooled_output import PbsSpooledOutput
from scheduler.adapters.pbs.control import Call, Target
from scheduler.adapters.pbs.ids import JobId, runs, without_steps
from scheduler.adapters.pbs.logs import JobPaths
from scheduler.adapters.pbs.options.settings import PREFIX
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.script import Values, parallel_example
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.torque import logs, qstat
from scheduler.adapters.torque import replies as torque_replies
from scheduler.adapters.torque.capabilities.details import TorqueDetails
from scheduler.adapters.torque.capabilities.inventory import TorqueInventory
from scheduler.adapters.torque.capabilities.shells import TorqueShells
from scheduler.adapters.torque.capabilities.usage import TorqueStepUsage
from scheduler.adapters.torque.script import TorqueQsubRules
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Refusal
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import Submission

USAGE_ERROR = 2
RANGES_PER_CALL = 25  # -t is cut after a thousand characters, even inside a number
TAKE_RANGES = ("qhold", "qrls", "qalter")
MAX_NAMED_TASKS = 100  # each costs a connection to the server, but -t a command for each array


class TorqueAdapter(PbsAdapter):
    title = "Torque"
    evidence = Evidence.RECORDED
    qsub = TorqueQsubRules()
    dialect = Dialect(
        name=PREFIX,
        variable_prefixes=("PBS_",),
        job_id="$PBS_JOBID",
        task_id="${PBS_ARRAYID}",
        cores="${PBS_NUM_PPN:-1}",
        parallel_example=parallel_example("pbsdsh -u", "pbsdsh -u starts one copy on each node."),
    )
    capabilities: ClassVar[tuple[type[Capability], ...]] = (
        TorqueDetails,
        PbsOrigin,
        PbsProcesses,
        PbsSpooledOutput,
        TorqueShells,
        TorqueInventory,
        PbsPrivacy,
        TorqueStepUsage,
    )
    options = Options(
        usual=("account", "queue", "time_limit_seconds", "nodes", "memory_bytes", "gpus", "array"),
        hints={
            "cores": "On each node (ppn)",
            "features": "Properties that every node must have, such as qdr",
            "priority": "From -1024 to 1023. Below 0 lets other jobs go first",
            "arguments": "As on qsub's command line, such as -m abe",
        },
    )
    dependency_rules = DependencyRules(
        note="On Torque, waiting for an array to fail ends with its first failed task.",
        kinds=PbsAdapter.dependency_rules.kinds,
    )
    detection = Detection(
        # PBS Pro and Slurm's wrappers have the first four too, and Grid Engine three of them.
        programs=("qsub", "qstat", "qdel", "pbsnodes", "qchkpt"),
        yields_to=("moab",),
        locating_variables=("PBS_DEFAULT", "PBS_SERVER"),
    )
    timing = Timing(default_poll_seconds=30)
    reporting = Reporting(unix_groups=True)

    def list_jobs(self) -> Listing:
        reply = self._qstat((), LISTING_TIMEOUT_SECONDS)
        # Older versions print nothing for an empty queue, but so does a broken wrapper.
        if (
            not replies.ERRORS.checked_text(reply).strip()
            and self.server().get("total_jobs") == "0"
        ):
            return Listing(())
        return self._listing(torque_replies.read_entries(reply, "Job"))

    def submit_command(self, submission: Submission) -> Command:
        # When another condition is met, the server overlooks one that counts an array's tasks.
        if len(submission.dependencies) > 1 and any(
            each.after is After.FAILURE and "[]" in each.id for each in submission.dependencies
        ):
            raise Refused("Torque can wait for an array to fail only if it waits for nothing else.")
        return super().submit_command(submission)

    def _query(self, ids: Sequence[str], timeout: float) -> tuple[list[Attributes], set[str]]:
        reply = self._qstat(ids, timeout)
        unknown = replies.unknown_numbers(reply)
        if unknown and b"<Data" not in reply.stdout:
            return [], unknown
        return torque_replies.read_entries(reply, "Job"), unknown

    def _qstat(self, ids: Sequence[str], timeout: float) -> Reply:
        reply = self.ask("qstat", "-f", "-x", "-t", *ids, timeout=timeout)
        if reply.exit_code == USAGE_ERROR and "option" in reply.error_text:
            # A version without -t lists tasks anyway.
            return self.ask("qstat", "-f", "-x", *ids, timeout=timeout)
        return reply

    def read_job(self, job: Attributes) -> JobRecord:
        return qstat.read_job(job)

    def _log_files(self, letter: str, values: Values, job: JobId, paths: JobPaths) -> list[str]:
        return logs.log_files(letter, values, job, paths)

    def _deletions(self, targets: Mapping[str, Target]) -> list[Call]:
        whole = {given: [given] for given, target in targets.items() if not target.tasks}
        calls = control.calls_of(["qdel"], whole)
        for given, target in targets.items():
            calls += _on_tasks(["qdel"], target, given) if target.tasks else []
        return calls

    def _calls(
        self, command: Sequence[str], chosen: control.Chosen, queue: control.Queue
    ) -> tuple[list[Call], dict[str, Refusal]]:
        calls, few = [], {}
        for given, listed in chosen.items():
            if command[0] in TAKE_RANGES and len(listed) > MAX_NAMED_TASKS:
                tasks = runs(job.id.task_index or 0 for job in listed)
                calls += _on_tasks(command, Target(listed[0].id, tasks), given)
            else:
                few[given] = listed
        return control.one_by_one(command, few) + calls, {}


def _on_tasks(command: Sequence[str], target: Target, given: str) -> list[Call]:
    array, tasks = target
    if not array.has_brackets:
        return control.calls_of(command, {array.task(at): [given] for each in tasks for at in each})
    return [
        Call(command[0], (*command[1:], "-t", ",".join(batch)), {array.submission_id: [given]})
        for batch in in_chunks(list(without_steps(tasks)), RANGES_PER_CALL)
    ]
