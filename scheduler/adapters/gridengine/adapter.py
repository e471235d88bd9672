"""Grid Engine's adapter: the declarations, and the core that lists, submits and controls jobs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NothingPrivate
from scheduler.adapters.declarations import (
    Arrays,
    Controls,
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.gridengine import control, logs, obstacles, script
from scheduler.adapters.gridengine import ids as job_ids
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.capabilities.accounts import GridEngineAccounts
from scheduler.adapters.gridengine.capabilities.details import GridEngineDetails
from scheduler.adapters.gridengine.capabilities.dry_run import GridEngineDryRun
from scheduler.adapters.gridengine.capabilities.history import GridEngineHistory
from scheduler.adapters.gridengine.capabilities.inventory import GridEngineInventory
from scheduler.adapters.gridengine.capabilities.origin import GridEngineOrigin
from scheduler.adapters.gridengine.capabilities.outlook import GridEngineOutlook
from scheduler.adapters.gridengine.capabilities.processes import GridEngineProcesses
from scheduler.adapters.gridengine.capabilities.requeueing import GridEngineRequeueing
from scheduler.adapters.gridengine.capabilities.share import GridEngineFairShare
from scheduler.adapters.gridengine.capabilities.shells import GridEngineShells
from scheduler.adapters.gridengine.capabilities.usage import GridEngineStepUsage
from scheduler.adapters.gridengine.client import Client, owners
from scheduler.adapters.gridengine.listing import qacct, qstat
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.dependencies import After
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import (
    TASK_NUMBER,
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Submission,
)

DIALECT = Dialect(
    name=script.PREFIX,
    variable_prefixes=("SGE_", "NSLOTS", "NHOSTS", "PE_HOSTFILE"),
    job_id="$JOB_ID",
    task_id="${SGE_TASK_ID}",
    cores="${NSLOTS:-1}",
    parallel_example="""\
echo "Job $JOB_ID has $NSLOTS slots on these nodes:"
cat "$PE_HOSTFILE"

# This script has the first slot, and qrsh starts a copy in each other one.
# An MPI program needs only `mpirun -np "$NSLOTS" ./program`.
echo "Task 0 of $NSLOTS runs on $HOSTNAME"
task=0
for host in $(awk '{ while ($2-- > 0) print $1 }' "$PE_HOSTFILE" | tail -n +2); do
    task=$((task + 1))
    qrsh -inherit -nostdin "$host" echo "Task $task of $NSLOTS runs on $host" &
done
wait""",
)


class GridEngineAdapter(Adapter):
    title = "Grid Engine"
    evidence = Evidence.LIVE
    dialect = DIALECT
    capabilities = (
        GridEngineDetails,
        GridEngineOrigin,
        GridEngineProcesses,
        GridEngineRequeueing,
        GridEngineShells,
        GridEngineHistory,
        GridEngineFairShare,
        GridEngineDryRun,
        GridEngineInventory,
        GridEngineOutlook,
        GridEngineAccounts,
        NothingPrivate,  # any user of a submit host may run qstat and qacct for all
        GridEngineStepUsage,
    )
    options = Options(
        usual=(
            "queue",
            "time_limit_seconds",
            "cores",
            "script_arguments",
            "continue_times",
            "warning_seconds",
        ),
        hints={
            "account": "A Grid Engine project",
            "nodes": (
                "Asks for nodes × cores slots. The parallel environment decides where they are"
            ),
            "memory_bytes": (
                "For each node. It is divided among the cores, and limits virtual memory"
            ),
            "gpus": "Sent as -l gpu=N, unless the script calls it gpus or ngpus",
            "array": "One range that starts at 1 or above, such as 1-100, 1-99:2 or 1-100%10",
            "priority": "From -1023 to 0. Only operators may go higher",
            "features": "Yes-or-no resources, between commas",
            "parallel_environment": "If empty, the script's; else smp, or mpi for several nodes",
            "arguments": "As for qsub, such as -m e or -l arch=lx-amd64",
        },
    )
    controls = Controls(offered=control.TABLE.offered, notes=control.TABLE.notes)
    dependency_rules = DependencyRules(
        kinds=frozenset({After.END}),
        note=(
            "Grid Engine starts a job once the others have ended, even if they failed or were "
            "stopped. A script that exits with 100 stays in an error state, and keeps later jobs "
            "waiting."
        ),
    )
    detection = Detection(
        programs=("qsub", "qstat", "qconf", "qhost"),
        locating_variables=("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"),
    )
    arrays = Arrays(task_separator=".", can_rerun_tasks=True)
    timing = Timing(
        # The master writes its accounting every 15 s, unless it is told otherwise.
        outcome_delay_seconds=30,
        submit_time_error_seconds=0,
        limit_counts_suspension=True,
    )
    reporting = Reporting(earlier_attempts=True)

    @property
    def _client(self) -> Client:
        return Client(self)

    def list_jobs(self) -> Listing:
        entries = self._client.entries("*", *qstat.ARGUMENTS)
        in_error = {each.job for each in entries if "E" in each.letters}
        return self._client.listing(entries, self._client.job_info(in_error), "*")

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = set(filter(job_ids.SYNTAX.is_submission, submission_ids))
        known = self._client.job_info(wanted)
        entries = self._client.entries_of(known)
        in_queue = self._client.listing(entries, known, owners(known))

        # The master forgets an array's tasks one by one, so being listed is not enough.
        others = wanted - {job.id for job in in_queue.jobs if not job.restarts}
        submitted = {job: each.submitted_at for job, each in known.items()}
        times = [submitted.get(each) for each in others]
        if not since and times and all(times):
            since = min(filter(None, times))
        is_queued = job_ids.covered_by(job.id for job in in_queue.jobs)
        outcomes = list(qacct.outcomes(self._client.attempts(others, since), submitted))
        ended = [job for job in outcomes if not is_queued(job.id)]
        listed = qacct.with_earlier_attempts(obstacles.with_reasons(in_queue.jobs, known), outcomes)
        jobs = (*listed, *ended)
        # For a moment after its end, a job is known but is in no list.
        leaving = known.keys() - {job.submission_id for job in jobs}
        return Listing(jobs, (*in_queue.unreadable, *(f"{each} is ending" for each in leaving)))

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        known = self._client.job_info(submission_ids)
        listing = qstat.listing(self._client.entries_of(known), {}, {})
        # The list has no submit time for a job that runs.
        jobs = (replace(j, submitted_at=known[j.submission_id].submitted_at) for j in listing.jobs)
        return replace(listing, jobs=tuple(jobs))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return qsub.starter(body, options)

    def job_name(self, name: str) -> str:
        return qsub.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return qsub.request_of(submission).given.get("-N", "")

    def submit_command(self, submission: Submission) -> Command:
        if submission.only_tasks:
            return qsub.rerun_command(self.command, submission, submission.only_tasks.numbers)
        return qsub.command(self.command, submission)

    def read_submit_reply(self, reply: Reply) -> str:
        return qsub.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return tuple(logs.log_patterns(submission, submission_id, user))

    def task_log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return tuple(logs.log_patterns(submission, submission_id, user, TASK_NUMBER))

    def appends_to_logs(self, submission: Submission) -> bool:
        return True

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        return order in control.FOR_WHOLE_ARRAYS

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.apply_order(self._client, order, ids)
