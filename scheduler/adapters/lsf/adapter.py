"""LSF's adapter: the declarations, and the core that lists, submits and controls jobs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import (
    Arrays,
    Controls,
    DependencyRules,
    Detection,
    Evidence,
    Options,
    Timing,
)
from scheduler.adapters.lsf import control, obstacles, replies, script
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import submission as bsub
from scheduler.adapters.lsf.capabilities.dependencies import LsfDependencyChanges
from scheduler.adapters.lsf.capabilities.details import LsfDetails
from scheduler.adapters.lsf.capabilities.history import LsfHistory
from scheduler.adapters.lsf.capabilities.inventory import LsfInventory
from scheduler.adapters.lsf.capabilities.nested_submits import LsfNestedSubmits
from scheduler.adapters.lsf.capabilities.origin import LsfOrigin
from scheduler.adapters.lsf.capabilities.outlook import LsfOutlook
from scheduler.adapters.lsf.capabilities.privacy import LsfPrivacy
from scheduler.adapters.lsf.capabilities.processes import LsfProcesses
from scheduler.adapters.lsf.capabilities.share import LsfFairShare
from scheduler.adapters.lsf.capabilities.shells import LsfShells
from scheduler.adapters.lsf.capabilities.spooled_output import LsfSpooledOutput
from scheduler.adapters.lsf.capabilities.usage import LsfStepUsage
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.expressions import dependencies
from scheduler.adapters.lsf.listing import bhist, bjobs
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS, joined
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Order, Refusals
from scheduler.model.errors import TimedOut, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission


class LsfAdapter(Adapter):
    title = "LSF"
    evidence = Evidence.PUBLISHED
    dialect = bsub.DIALECT
    capabilities = (
        LsfDetails,
        LsfOrigin,
        LsfProcesses,
        LsfSpooledOutput,
        LsfDependencyChanges,
        LsfNestedSubmits,
        LsfShells,
        LsfHistory,
        LsfFairShare,
        LsfInventory,
        LsfOutlook,
        LsfPrivacy,
        LsfStepUsage,
    )
    options = Options(
        usual=("queue", "time_limit_seconds", "nodes", "memory_bytes", "gpus"),
        hints={
            "account": "The project, as for bsub -P",
            "cores": "Slots on each node",
            "array": "Counted from 1, such as 1-100, 1,3,5 or 1-100%10",
            "qos": "The service class, as for bsub -sla",
            "priority": "Added to 50 for bsub -sp. Below 0 lets other jobs go first",
            "features": "Boolean resources, as lshosts lists them",
            "arguments": 'As on the command line, such as -w "done(123)"',
        },
    )
    controls = Controls(offered=control.TABLE.offered, notes=control.TABLE.notes)
    dependency_rules = DependencyRules(
        kinds=frozenset(dependencies.CONDITIONS), note=dependencies.NOTE
    )
    detection = Detection(
        programs=("bsub", "bjobs", "bkill", "bhosts"),
        locating_variables=("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR"),
    )
    arrays = Arrays(longest_task_list=bsub.MAX_TASK_LIST_LENGTH, can_rerun_tasks=True)
    timing = Timing(
        default_poll_seconds=30,  # every listing is a query of the one mbatchd
        # With LSB_QUERY_PORT, a copy of mbatchd answers, which may not yet know a new job.
        outcome_delay_seconds=60,
    )

    def list_jobs(self) -> Listing:
        return self._client.listing(replies.entries(self._client.bjobs(bjobs.FIELDS)), is_poll=True)

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(job_ids.SYNTAX.is_submission, submission_ids)))
        in_queue = joined(self._in_queue(batch) for batch in in_chunks(wanted))
        # Of an array that is over, bjobs may have forgotten the earlier tasks.
        whole = {
            job.submission_id
            for job in in_queue.jobs
            if job.id == job.submission_id or not job.state.is_final
        }
        others = [each for each in wanted if each not in whole]
        history = joined(self._in_history(batch) for batch in in_chunks(others))
        asked = set(wanted)
        jobs = {
            job.id: job for job in (*history.jobs, *in_queue.jobs) if job.submission_id in asked
        }
        return Listing(tuple(jobs.values()), in_queue.unreadable)

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return bsub.starter(body, options)

    def job_name(self, name: str) -> str:
        return bsub.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return bsub.own_name(submission)

    def submit_command(self, submission: Submission) -> Command:
        command = self.command(
            "bsub", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        return replace(command, argv=bsub.argv(command.argv[0], submission), fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        return bsub.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return bsub.log_patterns(submission, submission_id, user)

    def appends_to_logs(self, submission: Submission) -> bool:
        return not any(flag.name in ("-oo", "-eo") for flag in bsub.own_flags(submission))

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.apply_order(self._client, order, ids)

    @property
    def _client(self) -> Client:
        return Client(self)

    def _in_queue(self, submission_ids: Sequence[str]) -> Listing:
        reply = self._client.bjobs(bjobs.LOOK_UP_FIELDS, submission_ids)
        entries = replies.entries(reply)
        errors = [entry.get("ERROR", "") for entry in entries]
        said = [reply.error_text, *errors] if entries else [reply.error_text, reply.text]
        unknown = set(replies.NOT_FOUND.findall("\n".join(said)))
        known = [each for each in entries if not replies.NOT_FOUND.match(each.get("ERROR", ""))]
        answered = {entry.get("JOBID", "").partition("[")[0] for entry in known}
        if passed_over := set(submission_ids) - unknown - answered:
            raise Unreachable(f"bjobs said nothing of job {min(passed_over)}. {reply.error_text}")
        return self._client.listing(known)

    def _in_history(self, submission_ids: Sequence[str]) -> Listing:
        """Return the jobs that bhist knows, or none if it fails.

        A site may keep its event files from users. mbatchd has answered, so that is no error.
        """
        arguments = (*bhist.ARGUMENTS, *submission_ids)
        try:
            reply = self._client.ask("bhist", *arguments, timeout=bhist.TIMEOUT_SECONDS)
        except TimedOut:
            return Listing(())
        return self._client.listing(bhist.finished(reply.text))
