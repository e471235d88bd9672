"""Which of HTCondor's programs is asked what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.htcondor import batches, jobs, log_names, machines, reading, resources
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import starter as first_job
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.htcondor.ads import Ad, Ads, complaint, has_only_other_text, read_ads
from scheduler.adapters.htcondor.commands import DURATION_CATEGORIES
from scheduler.adapters.htcondor.jobs import Status
from scheduler.adapters.readings import StepReading
from scheduler.adapters.replies import (
    KILLED,
    LISTING_TIMEOUT_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    SPOOL_BYTES,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
    joined,
)
from scheduler.commands import Command, Reply
from scheduler.errors import NotFound, Refused, Unreachable
from scheduler.records import JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.reports import Details, ResourceUse
from scheduler.requests import JobOptions, LogPattern, ScriptReading, Starter, Stream, Submission

# History is a file of whole ads, often gigabytes, that is read from its end.
HISTORY_SCAN_LIMIT = 250_000
HISTORY_SLACK_SECONDS = 3600  # jobs are not written quite in the order in which they ended
CONSTRAINT_BATCH_SIZE = 200
UPDATE_INTERVALS = ("SHADOW_QUEUE_UPDATE_INTERVAL", "STARTER_UPDATE_INTERVAL")
DEFAULT_UPDATE_SECONDS = 900

EMPTY_XML = re.compile(r"<classads>\s*</classads>")
NO_ANSWER = re.compile(r"\(null\)|SECMAN|CEDAR|connect|timed out", re.IGNORECASE)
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
    has_own_nodes = False

    def list_jobs(self) -> Listing:
        return batches.listing(self._queue("-factory"), self._queue())

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(job_ids.CLUSTER.fullmatch, submission_ids)))
        return joined(self._look_up(each, since) for each in in_batches(wanted))

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        arguments = ("-constraint", machines.CONSTRAINT, *_as_json(machines.ATTRIBUTES))
        return machines.read_machines(read_ads(self._ask("condor_status", *arguments)))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return ()

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"duration_category": DURATION_CATEGORIES}

    def details(self, job: JobRecord) -> Details:
        ad = self._whole_ad(job)
        return Details(
            attributes=ad.attributes(),
            resources=self._resources(ad),
            explanation=self._explanation(ad),
        )

    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        if not job_ids.JOB.fullmatch(job.id):
            return b""
        found = self._queue(job.id, attributes=()).readable
        if not found or not _keeps_on_its_node(found[0], stream):
            return b""  # and condor_tail would never answer
        which = ("-no-stdout", "-stderr") if stream is Stream.ERRORS else ()
        arguments = ("-maxbytes", str(SPOOL_BYTES), *which, job.id)
        reply = self._ask("condor_tail", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
        if reply.exit_code != 0 and not reply.stdout:
            raise Unreachable(complaint(reply))
        return reply.stdout[-SPOOL_BYTES:]

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return reading.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return first_job.starter(body, options)

    def job_name(self, name: str) -> str:
        return condor_submit.job_name(name)

    def submit_command(self, submission: Submission) -> Command:
        command = self.command(
            "condor_submit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        argv = condor_submit.argv(command.argv[0], submission)
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        return condor_submit.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return log_names.log_patterns(submission, submission_id)

    def stop(self, ids: Sequence[str]) -> None:
        constraints = [job_ids.any_of(each) for each in in_batches(ids, CONSTRAINT_BATCH_SIZE)]
        for constraint in constraints:
            # Removing a completed job that is kept in the queue would delete its spooled files.
            self._remove(f"({constraint}) && JobStatus =!= 3 && JobStatus =!= 4")

    def step_usage_seconds(self) -> float | None:
        reply = self._ask("condor_config_val", *UPDATE_INTERVALS, timeout=USAGE_TIMEOUT_SECONDS)
        seconds = [int(word) for word in re.findall(r"(?m)^[0-9]{1,9}$", reply.text)]
        return max(seconds) if len(seconds) == len(UPDATE_INTERVALS) else DEFAULT_UPDATE_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        wanted = set(filter(job_ids.JOB.fullmatch, ids_on_nodes))
        readings = []
        for batch in in_batches(sorted({each.partition(".")[0] for each in wanted})):
            running = ("-constraint", f"JobStatus == 2 && {job_ids.in_clusters(batch)}")
            ads = self._queue(
                *running, attributes=jobs.USAGE_ATTRIBUTES, timeout=USAGE_TIMEOUT_SECONDS
            )
            readings += [jobs.read_usage(ad) for ad in ads.readable]
        return [each for each in readings if each and each.job in wanted]

    def _look_up(self, clusters: Sequence[str], since: datetime | None) -> Listing:
        constraint = ("-constraint", job_ids.in_clusters(clusters))
        factories, queue = self._queue("-factory", *constraint), self._queue(*constraint)
        whole = batches.wholly_in(queue)
        others = [each for each in clusters if each not in whole]
        listing = batches.listing(factories, queue, self._history(others, since))
        asked = set(clusters)
        found = tuple(job for job in listing.jobs if job.submission_id in asked)
        nameless = [each for each in listing.unreadable if asked.isdisjoint(NUMBER.findall(each))]
        if nameless and asked - {job.submission_id for job in found}:
            raise Unreachable(f"HTCondor's answer could not be read: {nameless[0]}")
        return Listing(found, listing.unreadable)

    def _remove(self, constraint: str) -> None:
        which = ("-constraint", constraint)
        reply = self._ask("condor_rm", *which, timeout=REQUEST_TIMEOUT_SECONDS)
        if reply.exit_code not in (0, 1) or NO_ANSWER.search(reply.error_text):
            raise Unreachable(complaint(reply))
        factories = self._queue("-factory", *which).readable
        # The schedd would forget at its next start that they were removed, and set them going.
        ended = [str(ad.amount("ClusterId") or 0) for ad in factories if batches.has_ended(ad)]
        if ended:
            self._ask("condor_qedit", *ended, f"JobMaterializePaused={batches.FACTORY_REMOVED}")
        # condor_rm says the same of jobs that are gone and of jobs that it may not remove.
        left = [
            *self._queue(*which, "-limit", "1").readable,
            *(ad for ad in factories if not batches.has_ended(ad)),
        ]
        if left:
            job = jobs.read_job(left[0])
            raise Refused(
                f"HTCondor did not remove job {job.id or job.submission_id}, "
                f"which belongs to {job.user}. {reply.error_text.strip()[-4000:]}".strip()
            )

    def _whole_ad(self, job: JobRecord) -> Ad:
        """For a range, that of one of its tasks, or of their factory."""
        one = ("-constraint", job_ids.constraint(job.id), "-limit", "1")
        found = self._queue(*one, attributes=()).readable
        if not found and job.is_range:
            found = self._queue("-factory", *one, attributes=()).readable
        if not found:
            which = (job.id, "-limit", "1") if job_ids.JOB.fullmatch(job.id) else one
            found = self._history(which, job.ended_at or job.submitted_at, attributes=()).readable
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

    def _explanation(self, ad: Ad) -> str:
        if not (job_id := jobs.job_id(ad)):
            waiting = "HTCondor adds these jobs to the queue as earlier ones of the batch leave it."
            return ad.text("JobMaterializePauseReason") or waiting
        if ad.integer("JobStatus") == Status.HELD:
            return ad.text("HoldReason")
        if ad.integer("JobStatus") != Status.IDLE:
            return ""
        reply = self._ask("condor_q", "-allusers", "-better-analyze", job_id)
        if reply.exit_code != 0:
            return f"The job could not be analysed. {complaint(reply)}"
        return re.sub(r"(?m)^-- Schedd:.*", "", reply.text).strip()[:SPOOL_BYTES]

    def _queue(
        self,
        *arguments: str,
        attributes: Sequence[str] = jobs.ATTRIBUTES,
        timeout: float = LISTING_TIMEOUT_SECONDS,
    ) -> Ads:
        query = ("condor_q", "-allusers", *arguments)
        reply = self._ask(*query, *_as_json(attributes), timeout=timeout)
        if has_only_other_text(reply):
            # Unlike JSON, XML spells out an empty list.
            check = self._ask(*query, "-xml", "-attributes", "ClusterId", timeout=timeout)
            if EMPTY_XML.search(check.text):
                reply = replace(check, stdout=b"")
        return read_ads(reply)

    def _history(
        self,
        which: Sequence[str],
        since: datetime | None,
        attributes: Sequence[str] = jobs.ATTRIBUTES,
    ) -> Ads:
        if not which:
            return Ads()
        bounds = ["-scanlimit", str(HISTORY_SCAN_LIMIT)]
        if since:
            # A job that was left in the queue is written long after it ended.
            moment = int(since.timestamp()) - HISTORY_SLACK_SECONDS
            bounds += ["-since", f"EnteredCurrentStatus < {moment} && LeaveJobInQueue =?= false"]
        reply = self._ask("condor_history", *which, *bounds, *_as_json(attributes))
        if reply.exit_code > 0 and reply.exit_code not in KILLED:
            return Ads()  # none is kept, or it is private; the schedd has answered
        return read_ads(reply)

    def _ask(
        self, program: str, *arguments: str, timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> Reply:
        return self.run(self.command(program, *arguments, timeout_seconds=timeout))


def _as_json(attributes: Sequence[str]) -> tuple[str, ...]:
    return ("-json", "-attributes", ",".join(attributes)) if attributes else ("-json",)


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
