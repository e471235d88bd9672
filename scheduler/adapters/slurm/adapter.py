"""Slurm's adapter: the declarations, and the core that lists, submits and controls jobs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import (
    Arrays,
    ComputeNodes,
    Controls,
    DependencyRules,
    Detection,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.shared import sbatch_dialect
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, joined
from scheduler.adapters.slurm import control as slurm_control
from scheduler.adapters.slurm import dependencies, obstacles, replies, variables
from scheduler.adapters.slurm import submission as sbatch
from scheduler.adapters.slurm.capabilities.accounted_usage import SlurmAccountedUsage
from scheduler.adapters.slurm.capabilities.accounts import SlurmAccounts
from scheduler.adapters.slurm.capabilities.dependencies import SlurmDependencyChanges
from scheduler.adapters.slurm.capabilities.details import SlurmDetails
from scheduler.adapters.slurm.capabilities.dry_run import SlurmDryRun
from scheduler.adapters.slurm.capabilities.history import SlurmHistory
from scheduler.adapters.slurm.capabilities.inventory import SlurmInventory
from scheduler.adapters.slurm.capabilities.nested_submits import SlurmNestedSubmits
from scheduler.adapters.slurm.capabilities.origin import SlurmOrigin
from scheduler.adapters.slurm.capabilities.outlook import SlurmOutlook
from scheduler.adapters.slurm.capabilities.privacy import SlurmPrivacy
from scheduler.adapters.slurm.capabilities.processes import SlurmProcesses
from scheduler.adapters.slurm.capabilities.requeueing import SlurmRequeueing
from scheduler.adapters.slurm.capabilities.share import SlurmFairShare
from scheduler.adapters.slurm.capabilities.shells import SlurmShells
from scheduler.adapters.slurm.capabilities.usage import JOB_MARKS, SlurmCommandInJob, SlurmStepUsage
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import federation, fingerprints, sacct, squeue
from scheduler.adapters.slurm.replies import Table
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.lazy_listing import LazyListing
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
from scheduler.sbatch import filenames, script

NUMBER = re.compile(r"[0-9]+")
WORKFLOW_SETUP = """\
executor=slurm
# The workflow's jobs must not inherit this job's cores and memory.
unset $(compgen -e SLURM_ | grep -v -e SLURM_CONF -e SLURM_CLUSTERS)"""


class SlurmAdapter(Adapter):
    title = "Slurm"
    evidence = Evidence.LIVE
    dialect = replace(
        sbatch_dialect.DIALECT, understands=("#PBS", "#BSUB"), workflow_setup=WORKFLOW_SETUP
    )
    capabilities = (
        SlurmDetails,
        SlurmOrigin,
        SlurmProcesses,
        SlurmDependencyChanges,
        SlurmRequeueing,
        SlurmNestedSubmits,
        SlurmShells,
        SlurmHistory,
        SlurmFairShare,
        SlurmDryRun,
        SlurmInventory,
        SlurmOutlook,
        SlurmAccounts,
        SlurmAccountedUsage,
        SlurmPrivacy,
        SlurmStepUsage,
        SlurmCommandInJob,
    )
    options = Options(
        usual=(
            "account",
            "queue",
            "time_limit_seconds",
            "nodes",
            "cores",
            "memory_bytes",
            "gpus",
            "array",
            "qos",
            "priority",
            "features",
            "script_arguments",
            "continue_times",
            "warning_seconds",
        ),
        hints={"arguments": "As on the command line, such as --mail-type=END"},
    )
    controls = Controls(
        offered=slurm_control.TABLE.offered,
        notes=slurm_control.TABLE.notes,
        warnings={(Control.STOP, squeue.FROM_SCRONTAB): slurm_control.STOP_DISABLES_ENTRY},
    )
    dependency_rules = DependencyRules(kinds=frozenset(dependencies.WORDS))
    detection = Detection(
        programs=("sbatch", "squeue", "scancel", "sinfo"),
        locating_variables=("SLURM_CONF", "SLURM_CONF_SERVER"),
    )
    arrays = Arrays(
        task_separator="_", longest_task_list=sbatch.MAX_TASK_LIST_LENGTH, can_rerun_tasks=True
    )
    timing = Timing(submit_time_error_seconds=0, tasks_share_submit_time=True)
    reporting = Reporting(earlier_attempts=True, unix_groups=True)
    compute_nodes = ComputeNodes(job_marks=JOB_MARKS)

    def list_jobs(self) -> Listing:
        table = squeue.listing_table()
        return self._without_copies(squeue.read_listing(self._ask_for_all_jobs(table), table))

    def list_jobs_lazily(self) -> LazyListing:
        table = squeue.listing_table(fingerprints.COLUMNS)
        reply = self._ask_for_all_jobs(table)
        listing = fingerprints.lazy_listing(reply, table, self.run)
        if federation.may_have_copies(reply):  # Their rows say nothing of how the jobs are doing.
            return LazyListing.of(self._without_copies(listing.whole()))
        return listing

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(str.isdecimal, submission_ids)))
        in_queue, copies = federation.split_off_copies(self.look_up_in_queue(wanted))
        # The controller forgets an array's tasks one by one, and a job's earlier attempts at once.
        whole = {
            job.id for job in in_queue.jobs if not (job.restarts or squeue.may_stand_for_tasks(job))
        }
        others = [each for each in wanted if each not in whole]
        attempts = joined([self._in_accounting(each) for each in in_chunks(others)])

        # Slurm also answers with an array's task whose own, hidden id was asked for.
        asked = set(wanted)
        listed = sacct.with_earlier_attempts(in_queue.jobs, attempts.jobs)
        found = (*copies, *listed, *sacct.outcomes(attempts.jobs, in_queue.jobs))
        jobs = {job.id: job for job in found if job.submission_id in asked}
        nameless = [row for row in in_queue.unreadable if asked.isdisjoint(NUMBER.findall(row))]
        if nameless and asked - {job.submission_id for job in jobs.values()}:
            raise Unreachable(f"squeue's answer could not be read: {nameless[0]}")
        unreadable = in_queue.unreadable + attempts.unreadable
        return Listing(tuple(jobs.values()), unreadable, attempts.has_all_started_tasks)

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        wanted = list(filter(str.isdecimal, submission_ids))
        batches = in_chunks(wanted, squeue.BATCH_SIZE)
        listing = joined(squeue.read_jobs(self._client.ask, each) for each in batches)
        return federation.with_siblings(listing, self._in_siblings)

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return sbatch_dialect.starter(body, options)

    def job_name(self, name: str) -> str:
        return sbatch_dialect.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return sbatch_dialect.setting(submission, "job-name")

    def submit_command(self, submission: Submission) -> Command:
        asked = sbatch_dialect.setting(submission, "clusters")
        if asked and asked != (here := self._client.cluster_name()):
            raise Refused(
                f"--clusters={asked} (-M) would send the job away from {here}, and Jobdeck could "
                "neither follow nor stop it. Remove that, and choose the cluster in Job Options."
            )
        command = self.command(
            "sbatch", directory=submission.directory, timeout_seconds=sbatch.TIMEOUT_SECONDS
        )
        unset = [*variables.NOT_FOR_SUBMITS, *self._client.unwanted_variables("sbatch")]
        argv = sbatch.argv(command.argv[0], sbatch.as_arguments(submission), unset)
        # The job inherits this command's environment, umask and limits.
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        if reply.exit_code == 1 and replies.has_unknown_errors(reply):
            reply = self._client.without_remarks("sbatch", reply)
        job_id, cluster = sbatch.read_reply(reply), sbatch.cluster_in_reply(reply)
        if not cluster or cluster == self._client.cluster_name():
            return job_id
        # A site's wrapper or filter has sent it on. Here, its id means another job or none.
        cancelled = self._client.ask("scancel", f"--clusters={cluster}", job_id)
        outcome = "so it was cancelled. Choose that cluster in Job Options."
        if cancelled.exit_code or replies.errors_in(cancelled):
            outcome = f"and it may be running there. To stop it: scancel -M {cluster} {job_id}"
        raise Refused(
            f"Slurm put the job on the cluster {cluster}, as job {job_id}. "
            f"Jobdeck cannot follow it from here, {outcome}"
        )

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        name = self.job_name(submission.name)
        return filenames.log_patterns(sbatch.as_arguments(submission), submission_id, user, name)

    def task_log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        name, whole = self.job_name(submission.name), sbatch.as_arguments(submission)
        return filenames.log_patterns(whole, submission_id, user, name, TASK_NUMBER)

    def appends_to_logs(self, submission: Submission) -> bool:
        return sbatch_dialect.setting(submission, "open-mode") == "append"

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        return slurm_control.goes_to_the_leader(order, task_id)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return slurm_control.apply_order(self._client.ask, order, ids)

    def _ask_for_all_jobs(self, table: Table) -> Reply:
        return self._client.ask("squeue", *squeue.arguments(table), timeout=LISTING_TIMEOUT_SECONDS)

    def _without_copies(self, listing: Listing) -> Listing:
        return federation.split_off_copies(federation.with_siblings(listing, self._in_siblings))[0]

    def _in_siblings(self, ids: Sequence[str]) -> Listing:
        # Slurm's programs do not ask a federation once they are told a cluster.
        return squeue.read_jobs(Client(self, is_local=True).ask, ids, "--sibling")

    def _in_accounting(self, submission_ids: Sequence[str]) -> Listing:
        def of_siblings(ids: Sequence[str]) -> Listing:
            return sacct.read_attempts(Client(self, is_local=True), ids, "--federation")

        try:
            own = sacct.read_attempts(self._client, submission_ids)
            found = federation.with_siblings(own, of_siblings)
            jobs = sacct.with_other_exit_codes(self._client, found.jobs)
        except Unreachable:  # accounting is off or down; the controller has answered
            return Listing(())
        # The controller keeps a task that has run until accounting has heard of it.
        return replace(found, jobs=jobs, has_all_started_tasks=True)

    @property
    def _client(self) -> Client:
        return Client(self)
