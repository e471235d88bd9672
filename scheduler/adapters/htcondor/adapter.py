"""Which of HTCondor's programs is asked what."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.htcondor import (
    batches,
    dry_run,
    inside,
    jobs,
    logs,
    machines,
    origins,
    resources,
    script,
    share,
    waiting,
)
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import rerun as htcondor_rerun
from scheduler.adapters.htcondor import starter as first_job
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.htcondor.ads import Ad, complaint, read_ads
from scheduler.adapters.htcondor.client import Pool, as_json
from scheduler.adapters.htcondor.commands import DURATION_CATEGORIES
from scheduler.adapters.htcondor.control import ACTIONS, LOW_PRIORITY, carry_out
from scheduler.adapters.htcondor.jobs import Status
from scheduler.adapters.past import MOST_PAST_JOBS
from scheduler.adapters.readings import StepReading
from scheduler.adapters.shared.replies import (
    REQUEST_TIMEOUT_SECONDS,
    SPOOL_BYTES,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
    joined,
)
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.errors import NotFound, Unreachable, Unsupported
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Process, ResourceUse, Trial
from scheduler.model.requests import (
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Stream,
    Submission,
)

UPDATE_INTERVALS = ("SHADOW_QUEUE_UPDATE_INTERVAL", "STARTER_UPDATE_INTERVAL")
DEFAULT_UPDATE_SECONDS = 900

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
    features = frozenset({Feature.ARRAYS})
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.SITES, Ability.ATTRIBUTES, Ability.RESOURCE_USE}
        | {Ability.EXPLANATIONS, Ability.JOB_USAGE, Ability.SPOOLED_OUTPUT}
        | {Ability.PLACE, Ability.RERUN, Ability.DRY_RUN, Ability.ORIGIN, Ability.PROCESSES}
        | {Ability.PAST_JOBS, Ability.FAIR_SHARE}
    )
    controls = frozenset(ACTIONS)
    control_notes = {
        Control.RELEASE: "A job that had run starts from the beginning, with the same requests.",
        Control.SUSPEND: "The job keeps its place on the node, and its time limit keeps running.",
        Control.LOWER_PRIORITY: f"It goes to {LOW_PRIORITY}, which orders only your own jobs.",
        Control.REQUEUE: "The job starts from the beginning, or from its own last checkpoint.",
    }
    dependency_note = (
        "HTCondor has no dependencies outside DAGMan. To run jobs in order, "
        "list them in a DAG file and submit it with condor_submit_dag."
    )
    options = frozenset(
        {"account", "time_limit_seconds", "cores", "memory_bytes", "gpus", "array", "priority"}
        | {"disk_bytes", "duration_category", "arguments"}
    )
    option_hints = {
        "account": "The OSPool project, or the accounting group if the submit file names one",
        "array": "Replaces the queue statement. Each task has its index in $CONDOR_TASK_ID",
        "priority": "Orders only your own jobs",
        "disk_bytes": "Room on the node for the job's input and output files",
        "duration_category": "On the OSPool, Medium is for under 10 hours and Long for under 20",
        "arguments": "As for condor_submit, such as -append getenv=true",
    }
    programs = ("condor_submit", "condor_q", "condor_rm", "condor_status")
    locating_variables = ("CONDOR_CONFIG",)
    ids_count_tasks_from_zero = True
    task_separator = "."
    has_own_nodes = False
    submit_time_error_seconds = 0
    tasks_share_submit_time = True
    limit_counts_suspension = True

    @property
    def _pool(self) -> Pool:
        return Pool(self)

    def list_jobs(self) -> Listing:
        return batches.listing(self._pool.queue("-factory"), self._pool.queue())

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(job_ids.CLUSTER.fullmatch, submission_ids)))
        return joined(self._look_up(each, since) for each in in_batches(wanted))

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        wanted = list(filter(job_ids.CLUSTER.fullmatch, submission_ids))
        constraints = (("-constraint", job_ids.in_clusters(each)) for each in in_batches(wanted))
        return joined(
            batches.listing(self._pool.queue("-factory", *each), self._pool.queue(*each))
            for each in constraints
        )

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        arguments = ("-constraint", machines.CONSTRAINT, *as_json(machines.ATTRIBUTES))
        return machines.read_machines(read_ads(self._pool.ask("condor_status", *arguments)))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return ()

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"duration_category": DURATION_CATEGORIES}

    def private_data(self) -> PrivateData:
        """CONDOR_Q_ONLY_MY_JOBS sets only a default, which any user overrides with -allusers."""
        return {}

    def details(self, job: JobRecord) -> Details:
        ad = self._whole_ad(job)
        details = Details(attributes=ad.attributes())
        with suppress(Unreachable):
            details = replace(details, resources=self._resources(ad))
        if not jobs.job_id(ad):
            later = "HTCondor adds these jobs to the queue as earlier ones of the batch leave it."
            return replace(details, explanation=ad.text("JobMaterializePauseReason") or later)
        if ad.integer("JobStatus") == Status.HELD:
            return replace(details, explanation=ad.text("HoldReason"))
        if ad.integer("JobStatus") == Status.IDLE:
            return self._with_place(self._with_analysis(details, ad), job)
        return details

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return waiting.obstacle(job)

    def origin(self, job: JobRecord) -> Origin:
        return origins.origin(self._whole_ad(job), job.is_range, self.run)

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return inside.processes(self._pool, job.id)

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        return f"condor_ssh_to_job {job.id}" if job_ids.JOB.fullmatch(job.id) else ""

    @classmethod
    def interactive_command(cls, options: JobOptions) -> str:
        return condor_submit.interactive_command(options)

    def past_jobs(self, user: str, since: datetime) -> Listing:
        own = ("-constraint", job_ids.owned_by(user))
        # Without the queue, the rest of a batch that is under way would pass for removed.
        factories, queue = self._pool.queue("-factory", *own), self._pool.queue(*own)
        history = self._pool.history((*own, "-limit", str(MOST_PAST_JOBS)), since)
        listing = batches.listing(factories, queue, history)
        since = since.replace(microsecond=0)
        recent = {
            job.submission_id for job in listing.jobs if job.ended_at and job.ended_at >= since
        }
        # Tasks that were removed before they were made have no time of their own.
        ended = (job for job in listing.jobs if job.state.is_final and job.submission_id in recent)
        found = tuple(job for job in ended if (job.ended_at or since) >= since)
        return Listing(found, listing.unreadable)

    def own_share(self, user: str) -> Facts:
        reply = self._pool.ask("condor_userprio", "-allusers", "-long", "-legacy")
        return share.read_share(reply, user)

    def dry_run(self, submission: Submission) -> Trial:
        return dry_run.trial(self.run, partial(self._condor_submit, is_dry=True), submission)

    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        if not job_ids.JOB.fullmatch(job.id):
            return b""
        found = self._pool.queue(job.id, attributes=()).readable
        if not found or not _keeps_on_its_node(found[0], stream):
            return b""  # and condor_tail would never answer
        which = ("-no-stdout", "-stderr") if stream is Stream.ERRORS else ()
        arguments = ("-maxbytes", str(SPOOL_BYTES), *which, job.id)
        reply = self._pool.ask("condor_tail", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
        if reply.exit_code != 0 and not reply.stdout:
            raise Unreachable(complaint(reply))
        return reply.stdout[-SPOOL_BYTES:]

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return first_job.starter(body, options)

    def job_name(self, name: str) -> str:
        return condor_submit.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return condor_submit.own_name(submission)

    def submit_command(self, submission: Submission) -> Command:
        """For a rerun, it may read the file that lists the batch's items."""
        return self._condor_submit(submission)

    def read_submit_reply(self, reply: Reply) -> str:
        return condor_submit.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return logs.log_patterns(submission, submission_id)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        if order.control not in ACTIONS:
            raise Unsupported(f"HTCondor has no command for “{order.control}”.")
        return carry_out(self._pool, order.control, ids)

    def step_usage_seconds(self) -> float | None:
        reply = self._pool.ask(
            "condor_config_val", *UPDATE_INTERVALS, timeout=USAGE_TIMEOUT_SECONDS
        )
        seconds = [int(word) for word in re.findall(r"(?m)^[0-9]{1,9}$", reply.text)]
        return max(seconds) if len(seconds) == len(UPDATE_INTERVALS) else DEFAULT_UPDATE_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        wanted = set(filter(job_ids.JOB.fullmatch, ids_on_nodes))
        readings = []
        for batch in in_batches(sorted({each.partition(".")[0] for each in wanted})):
            running = ("-constraint", f"JobStatus == 2 && {job_ids.in_clusters(batch)}")
            ads = self._pool.queue(
                *running, attributes=jobs.USAGE_ATTRIBUTES, timeout=USAGE_TIMEOUT_SECONDS
            )
            readings += [jobs.read_usage(ad) for ad in ads.readable]
        return [each for each in readings if each and each.job in wanted]

    def _look_up(self, clusters: Sequence[str], since: datetime | None) -> Listing:
        constraint = ("-constraint", job_ids.in_clusters(clusters))
        factories, queue = self._pool.queue("-factory", *constraint), self._pool.queue(*constraint)
        whole = batches.wholly_in(queue)
        others = [each for each in clusters if each not in whole]
        listing = batches.listing(factories, queue, self._pool.history(others, since))
        asked = set(clusters)
        found = tuple(job for job in listing.jobs if job.submission_id in asked)
        nameless = [each for each in listing.unreadable if asked.isdisjoint(NUMBER.findall(each))]
        if nameless and asked - {job.submission_id for job in found}:
            raise Unreachable(f"HTCondor's answer could not be read: {nameless[0]}")
        return Listing(found, listing.unreadable)

    def _condor_submit(self, submission: Submission, is_dry: bool = False) -> Command:
        if submission.dependencies:
            raise Unsupported(self.dependency_note)
        command = self.command(
            "condor_submit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        rerun = None
        if submission.only_tasks:
            request = condor_submit.request_for(submission)
            rerun = htcondor_rerun.plan(
                self.run, submission, submission.only_tasks, request.written, request.count
            )
        argv = condor_submit.argv(command.argv[0], submission, rerun, is_dry)
        return replace(command, argv=argv, fresh_login=True)

    def _whole_ad(self, job: JobRecord) -> Ad:
        """For a range, that of one of its tasks, or of their factory."""
        one = ("-constraint", job_ids.constraint(job.id), "-limit", "1")
        found = self._pool.queue(*one, attributes=()).readable
        if not found and job.is_range:
            found = self._pool.queue("-factory", *one, attributes=()).readable
        if not found:
            which = (job.id, "-limit", "1") if job_ids.JOB.fullmatch(job.id) else one
            found = self._pool.history(
                which, job.ended_at or job.submitted_at, attributes=()
            ).readable
        if not found:
            raise NotFound(f"HTCondor no longer knows job {job.id}.")
        return found[0]

    def _resources(self, ad: Ad) -> tuple[ResourceUse, ...]:
        if not jobs.has_started(ad):
            return ()
        # While it runs, a table in the log is that of an earlier attempt.
        command = None if ad.integer("JobStatus") == Status.RUNNING else resources.table_command(ad)
        table = resources.read_table(self.run(command).text) if command else ()
        return table or resources.from_ad(ad)

    def _with_analysis(self, details: Details, ad: Ad) -> Details:
        try:
            reply = self._pool.ask("condor_q", "-allusers", "-better-analyze", jobs.job_id(ad))
            if reply.exit_code != 0:
                raise Unreachable(complaint(reply))
        except Unreachable as problem:
            return replace(details, explanation=f"The job could not be analysed. {problem}")
        analysis = re.sub(r"(?m)^-- Schedd:.*", "", reply.text).strip()
        details = replace(details, explanation=analysis[:SPOOL_BYTES])
        with suppress(Unreachable):
            obstacle = waiting.analysed_obstacle(ad, analysis, self.list_nodes)
            details = replace(details, obstacle=obstacle)
        return details

    def _with_place(self, details: Details, job: JobRecord) -> Details:
        """HTCondor has no order between users' jobs: it serves the users by their priority."""
        own = ("-constraint", f"JobStatus == 1 && {job_ids.owned_by(job.user)}")
        with suppress(Unreachable):
            idle = self._pool.queue(*own, attributes=waiting.ORDER_ATTRIBUTES).readable
            if place := waiting.place(job, idle):
                among = f"your {len(idle):,} idle job{'s' * (len(idle) > 1)}"
                details = replace(details, place=place, place_among=among)
        return details


def _keeps_on_its_node(ad: Ad, stream: Stream) -> bool:
    name = "Out" if stream is Stream.OUTPUT else "Err"
    is_merged = stream is Stream.ERRORS and ad.text("Err") == ad.text("Out")
    started = ad.integer("JobCurrentStartDate") or 0
    # With IF_NEEDED, only the date of the transfer tells whether there was one.
    is_transferred = (ad.integer("TransferInFinished") or -1) >= started
    return (
        ad.integer("JobStatus") == Status.RUNNING
        and (ad.integer("JobCurrentStartExecutingDate") or -1) >= started
        and (is_transferred or ad.text("ShouldTransferFiles") == "YES")
        and ad.text(name) != "/dev/null"
        and not is_merged
        and not ad.integer(f"Stream{name}")
    )
