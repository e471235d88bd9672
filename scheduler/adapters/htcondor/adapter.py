"""HTCondor's adapter: the declarations, and the core that lists, submits and controls jobs."""

import re
from collections.abc import Sequence
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NothingPrivate
from scheduler.adapters.declarations import (
    Arrays,
    ComputeNodes,
    Controls,
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.htcondor import control, logs, obstacles, script
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.htcondor.capabilities.dags import HTCondorDags
from scheduler.adapters.htcondor.capabilities.details import HTCondorDetails
from scheduler.adapters.htcondor.capabilities.dry_run import HTCondorDryRun
from scheduler.adapters.htcondor.capabilities.history import HTCondorHistory
from scheduler.adapters.htcondor.capabilities.inventory import HTCondorInventory
from scheduler.adapters.htcondor.capabilities.origin import HTCondorOrigin
from scheduler.adapters.htcondor.capabilities.processes import HTCondorProcesses
from scheduler.adapters.htcondor.capabilities.share import HTCondorFairShare
from scheduler.adapters.htcondor.capabilities.shells import HTCondorShells
from scheduler.adapters.htcondor.capabilities.spooled_output import HTCondorSpooledOutput
from scheduler.adapters.htcondor.capabilities.usage import HTCondorStepUsage
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.dags import submission as condor_submit_dag
from scheduler.adapters.htcondor.listing import batches
from scheduler.adapters.htcondor.replies import Ads
from scheduler.adapters.htcondor.submit_file import starter
from scheduler.adapters.shared.replies import joined
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Order, Refusals
from scheduler.model.dags import RUNS_A_DAG, is_dag_file
from scheduler.model.errors import Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission

NUMBER = re.compile(r"[0-9]+")


class HTCondorAdapter(Adapter):
    title = "HTCondor"
    evidence = Evidence.LIVE
    dialect = Dialect(
        name="submit file",
        variable_prefixes=("_CONDOR_", "CONDOR_JOB_ID", "CONDOR_TASK_ID"),
        job_id="$CONDOR_JOB_ID",
        task_id="${CONDOR_TASK_ID}",
        cores="${OMP_NUM_THREADS:-1}",
    )
    capabilities = (
        HTCondorDetails,
        HTCondorOrigin,
        HTCondorProcesses,
        HTCondorSpooledOutput,
        HTCondorShells,
        HTCondorHistory,
        HTCondorFairShare,
        HTCondorDryRun,
        HTCondorDags,
        HTCondorInventory,
        NothingPrivate,  # -allusers lets any user override CONDOR_Q_ONLY_MY_JOBS
        HTCondorStepUsage,
    )
    options = Options(
        usual=("time_limit_seconds", "cores", "memory_bytes", "gpus"),
        hints={
            "account": "The OSPool project, or the accounting group if the submit file names one",
            "array": "Replaces the queue statement. Each task has its index in $CONDOR_TASK_ID",
            "priority": "Orders only your own jobs",
            "disk_bytes": "Room on the node for the job's input and output files",
            "duration_category": (
                "On the OSPool, Medium is for under 10 hours and Long for under 20"
            ),
            "arguments": "As for condor_submit, such as -append getenv=true",
        },
    )
    controls = Controls(
        offered=control.TABLE.offered,
        notes=control.TABLE.notes,
        warnings={(each, RUNS_A_DAG): words for each, words in control.ON_A_DAG.items()},
    )
    dependency_rules = DependencyRules(
        note=(
            "HTCondor has no dependencies outside DAGMan. To run jobs in order, "
            "list them in a DAG file and choose that as a job's script."
        )
    )
    detection = Detection(
        programs=("condor_submit", "condor_q", "condor_rm", "condor_status"),
        locating_variables=("CONDOR_CONFIG",),
    )
    arrays = Arrays(task_separator=".", ids_count_from_zero=True, can_rerun_tasks=True)
    timing = Timing(
        submit_time_error_seconds=0, tasks_share_submit_time=True, limit_counts_suspension=True
    )
    reporting = Reporting(sites=True)
    compute_nodes = ComputeNodes(belong_to_site=False)

    @property
    def _client(self) -> Client:
        return Client(self)

    def list_jobs(self) -> Listing:
        return batches.listing(self._client.queue("-factory"), self._client.queue())

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(job_ids.CLUSTER.fullmatch, submission_ids)))
        return joined(self._look_up(each, since) for each in in_chunks(wanted))

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        wanted = list(filter(job_ids.CLUSTER.fullmatch, submission_ids))
        constraints = (("-constraint", job_ids.in_clusters(each)) for each in in_chunks(wanted))
        return joined(
            batches.listing(self._client.queue("-factory", *each), self._client.queue(*each))
            for each in constraints
        )

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return starter.starter(body, options)

    def job_name(self, name: str) -> str:
        return condor_submit.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return condor_submit.own_name(submission)

    def submit_command(self, submission: Submission) -> Command:
        """Return the command. For a rerun, this may read the file that lists the batch's items."""
        if is_dag_file(submission.script):
            return condor_submit_dag.command(self, submission)
        return condor_submit.command(self, submission)

    def read_submit_reply(self, reply: Reply) -> str:
        return condor_submit.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return logs.log_patterns(submission, submission_id)

    def appends_to_logs(self, submission: Submission) -> bool:
        return is_dag_file(submission.script)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.apply_order(self._client, order, ids)

    def _look_up(self, clusters: Sequence[str], since: datetime | None) -> Listing:
        constraint = ("-constraint", job_ids.in_clusters(clusters))
        factories, queue = (
            self._client.queue("-factory", *constraint),
            self._client.queue(*constraint),
        )
        whole = batches.wholly_in(queue)
        others = [each for each in clusters if each not in whole]
        listing = batches.listing(factories, queue, self._history(others, queue, since))
        asked = set(clusters)
        found = tuple(job for job in listing.jobs if job.submission_id in asked)
        nameless = [each for each in listing.unreadable if asked.isdisjoint(NUMBER.findall(each))]
        if nameless and asked - {job.submission_id for job in found}:
            raise Unreachable(f"HTCondor's answer could not be read: {nameless[0]}")
        return Listing(found, listing.unreadable)

    def _history(self, clusters: Sequence[str], queue: Ads, since: datetime | None) -> Ads:
        """Return the clusters' jobs that have left the queue.

        A search by id is quick, but before 24.0.23 it ends at any job that completed before the
        cluster was submitted. A job that was left in the queue is such a one, and is written late.
        """
        found = self._client.history(clusters, since)
        if not (lacking := batches.lacking_jobs(queue, found, since)):
            return found
        constraint = ("-constraint", job_ids.in_clusters(lacking))
        rest = self._client.history(constraint, min(lacking.values()))
        return Ads((*found.readable, *rest.readable), (*found.unreadable, *rest.unreadable))
