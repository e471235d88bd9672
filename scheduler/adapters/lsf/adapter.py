"""Which of LSF's programs is asked what."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters import processes
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Evidence, Feature
from scheduler.adapters.lsf import (
    bhist,
    bjobs,
    control,
    dependencies,
    hosts,
    obstacles,
    origin,
    queues,
    replies,
    reservations,
    script,
    shares,
    units,
    values,
)
from scheduler.adapters.lsf import details as job_details
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import submission as bsub
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.replies import Entry
from scheduler.adapters.past import PAST_JOBS_TIMEOUT_SECONDS, ended_since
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
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, TimedOut, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import Private, PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Outlook, Process
from scheduler.model.requests import (
    JobOptions,
    LogPattern,
    ScriptReading,
    Starter,
    Stream,
    Submission,
)
from scheduler.model.states import State

DEFAULT_USAGE_SECONDS = 30
PEEK = f'set -o pipefail; "$0" "$1" | sed "$2" | tail -c {SPOOL_BYTES}'
PEEKED_PART = {
    Stream.OUTPUT: "0,/^<< output from stdout >>$/d; /^<< output from stderr >>$/,$d",
    Stream.ERRORS: "0,/^<< output from stderr >>$/d",
}


class LsfAdapter(Adapter):
    title = "LSF"
    evidence = Evidence.PUBLISHED
    dialect = bsub.DIALECT
    features = frozenset({Feature.ARRAYS, Feature.MULTI_NODE})
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.QUEUES, Ability.JOB_USAGE, Ability.SPOOLED_OUTPUT}
        | {Ability.ATTRIBUTES, Ability.RESOURCE_USE, Ability.EXPLANATIONS, Ability.START_ESTIMATES}
        | {Ability.PLACE, Ability.RERUN, Ability.ORIGIN, Ability.PROCESSES}
        | {Ability.NEW_DEPENDENCIES}
        | {Ability.PAST_JOBS, Ability.FAIR_SHARE, Ability.OUTLOOK}
    )
    controls = frozenset({Control.STOP, *control.RULES})
    control_notes = control.NOTES
    longest_task_list = bsub.LONGEST_TASK_LIST
    dependency_kinds = frozenset(dependencies.CONDITIONS)
    dependency_note = dependencies.NOTE
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes", "gpus"}
        | {"array", "qos", "priority", "features", "arguments"}
    )
    option_hints = {
        "account": "The project, as for bsub -P",
        "cores": "Slots on each node",
        "array": "Counted from 1, such as 1-100, 1,3,5 or 1-100%10",
        "qos": "The service class, as for bsub -sla",
        "priority": "Added to 50 for bsub -sp. Below 0 lets other jobs go first",
        "features": "Boolean resources, as lshosts lists them",
        "arguments": 'As on the command line, such as -w "done(123)"',
    }
    programs = ("bsub", "bjobs", "bkill", "bhosts")
    locating_variables = ("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR")
    default_poll_seconds = 30  # every listing is a query of the one mbatchd

    def list_jobs(self) -> Listing:
        return self._listing(replies.entries(self._lsf.bjobs(bjobs.FIELDS)), is_poll=True)

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(job_ids.is_submission, submission_ids)))
        in_queue = joined(self._in_queue(batch) for batch in in_batches(wanted))
        # Of an array that is over, bjobs may have forgotten the earlier tasks.
        whole = {
            job.submission_id
            for job in in_queue.jobs
            if job.id == job.submission_id or not job.state.is_final
        }
        others = [each for each in wanted if each not in whole]
        history = joined(self._in_history(batch) for batch in in_batches(others))
        asked = set(wanted)
        jobs = {
            job.id: job for job in (*history.jobs, *in_queue.jobs) if job.submission_id in asked
        }
        return Listing(tuple(jobs.values()), in_queue.unreadable)

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        nodes = hosts.read_nodes(
            replies.checked_text(self._lsf.ask("bhosts", "-w", "-X")),
            lshosts=self._lsf.if_allowed("lshosts", "-w"),
            lsload=self._lsf.if_allowed("lsload", "-w"),
            gpus=self._lsf.if_allowed("bhosts", "-gpu", "-w"),
        )
        members = queues.hosts_by_queue(
            self._lsf.if_allowed("bqueues", "-l"),
            self._lsf.if_allowed("bmgroup", "-r", "-w"),
            [node.name for node in nodes],
        )
        return tuple(
            replace(node, queues=tuple(name for name in members if node.name in members[name]))
            for node in nodes
        )

    def list_queues(self) -> tuple[QueueRecord, ...]:
        short = replies.checked_text(self._lsf.ask("bqueues", "-w"))
        return queues.read_queues(short, replies.checked_text(self._lsf.ask("bqueues", "-l")))

    def details(self, job: JobRecord) -> Details:
        job_id = job_ids.first_task(job.id)
        entries = replies.entries(self._lsf.bjobs(job_details.FIELDS, [job_id]))
        if not entries or "ERROR" in entries[0]:
            raise NotFound(f"LSF no longer knows job {job.id}.")
        now = datetime.now(UTC)
        details = job_details.read(entries[0], "", now)
        if not job_details.is_waiting(entries[0]):
            return details
        with suppress(Unreachable):
            long_form = self._lsf.if_allowed("bjobs", "-l", "-p", job_id)
            details = job_details.read(entries[0], long_form, now)
        with suppress(Unreachable):
            details = replace(details, obstacle=self._finer_obstacle(job, details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                queue = replies.entries(
                    self._lsf.bjobs(job_details.PLACE_FIELDS, ("-q", job.queue))
                )
                place, among = job_details.place(job, queue)
                details = replace(details, place=place, place_among=among)
        return details

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.of_job(job)

    def origin(self, job: JobRecord) -> Origin:
        known = units.find(self) if job.memory_bytes else units.UNKNOWN
        return origin.find(self._lsf, job, known)

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        entries = replies.entries(self._lsf.bjobs(bjobs.USAGE_FIELDS, [job_ids.first_task(job.id)]))
        nodes = values.slots_by_host(entries[0].get("EXEC_HOST", "")) if entries else ()
        if not nodes:
            raise NotFound(f"Job {job.id} is not running.")
        marks = {"LSB_JOBID": job.submission_id}
        if index := job_ids.first_index(job.id):
            marks["LSB_JOBINDEX"] = str(index)
        return processes.read(self.run(processes.over_ssh(next(iter(nodes)), marks)))

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        return shlex.join(["battach", "-L", "/bin/bash", job.id])

    @classmethod
    def interactive_command(cls, options: JobOptions) -> str:
        return bsub.interactive_command(options)

    def past_jobs(self, user: str, since: datetime) -> Listing:
        arguments = bhist.arguments_for(user, since)
        reply = self._lsf.ask("bhist", *arguments, timeout=PAST_JOBS_TIMEOUT_SECONDS)
        listing = self._listing(bhist.read_past(reply))
        dated = [job for job in listing.jobs if job.ended_at]
        return replace(listing, jobs=ended_since(dated, since))

    def own_share(self, user: str) -> Facts:
        slots = replies.checked_text(self._lsf.ask("busers", user))
        trees = (self._lsf.if_allowed(program, "-r") for program in ("bqueues", "bhpart"))
        return shares.read(user, slots, "\n".join(trees))

    def outlook(self) -> Outlook:
        return reservations.read(self._lsf.ask("brsvs", "-l"), datetime.now(UTC))

    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        reply = self._lsf.ask_through(
            PEEK, "bpeek", job_ids.first_task(job.id), PEEKED_PART[stream]
        )
        if reply.exit_code != 0 and replies.NO_ANSWER.search(reply.error_text):
            raise Unreachable(reply.complaint)
        return reply.stdout

    def private_data(self) -> PrivateData:
        """Even level 1 hides details that a job's page shows, such as what it asks for."""
        parameters, private = self._parameters(), {}
        if level := values.count(parameters.get("SECURE_JOB_INFO_LEVEL", "")):
            private[Private.JOBS] = f"lsb.params has SECURE_JOB_INFO_LEVEL={level}"
        # With G instead, bhist and bacct follow the level.
        if parameters.get("SECURE_INFODIR_USER_ACCESS", "").upper() == "Y":
            private[Private.PAST_JOBS] = "lsb.params has SECURE_INFODIR_USER_ACCESS=Y"
        return private

    def missing_privilege(self, user: str) -> str:
        administrators = re.search(r"administrators:(.*)", self._lsf.if_allowed("lsclusters", "-l"))
        if user == "root" or (administrators and user in administrators[1].split()):
            return ""
        return f"{user} is no LSF administrator"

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

    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        written = [flag.value for flag in bsub.own_flags(submission) if flag.name == "-w"]
        wanted = dependencies.expression(submission.dependencies, written)
        reply = self._lsf.ask("bmod", *(("-w", wanted) if wanted else ("-wn",)), submission_id)
        if reply.exit_code:
            raise Unreachable(reply.complaint)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.carry_out(self._lsf, order, ids)

    def step_usage_seconds(self) -> float | None:
        return values.count(self._parameters().get("SBD_SLEEP_TIME", "")) or DEFAULT_USAGE_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        wanted = list(filter(job_ids.is_valid, ids_on_nodes))
        if not wanted:
            return ()
        reply = self._lsf.bjobs(bjobs.USAGE_FIELDS, wanted, USAGE_TIMEOUT_SECONDS)
        entries = replies.entries(reply)
        return bjobs.read_usage(entries, self._units(entries))

    @property
    def _lsf(self) -> Client:
        return Client(self)

    def _units(self, entries: Sequence[Entry], *, is_poll: bool = False) -> units.Units:
        is_needed = any(map(bjobs.has_bare_size, entries))
        return units.find(self, is_poll=is_poll) if is_needed else units.UNKNOWN

    def _listing(self, entries: Sequence[Entry], *, is_poll: bool = False) -> Listing:
        return bjobs.read_listing(entries, datetime.now(UTC), self._units(entries, is_poll=is_poll))

    def _finer_obstacle(self, job: JobRecord, explanation: str) -> Obstacle | None:
        listed = self.obstacle(job)
        if listed is Obstacle.UNKNOWN:
            found = obstacles.of_reasons(explanation)
            return None if found is listed else found
        # LSF does not see that a job which waits for the failure of another waits in vain.
        to_fail = [each.id for each in job.dependencies if each.after is After.FAILURE]
        if listed is Obstacle.DEPENDENCY and to_fail:
            others = self.look_up(to_fail).jobs
            may_fail = {each.submission_id for each in others if each.state is not State.COMPLETED}
            if any(each.submission_id not in may_fail for each in others):
                return Obstacle.DEPENDENCY_NEVER
        return None

    def _in_queue(self, submission_ids: Sequence[str]) -> Listing:
        reply = self._lsf.bjobs(bjobs.LOOK_UP_FIELDS, submission_ids)
        entries = replies.entries(reply)
        errors = [entry.get("ERROR", "") for entry in entries]
        said = [reply.error_text, *errors] if entries else [reply.error_text, reply.text]
        unknown = set(replies.NOT_FOUND.findall("\n".join(said)))
        known = [each for each in entries if not replies.NOT_FOUND.match(each.get("ERROR", ""))]
        answered = {entry.get("JOBID", "").partition("[")[0] for entry in known}
        if passed_over := set(submission_ids) - unknown - answered:
            raise Unreachable(f"bjobs said nothing of job {min(passed_over)}. {reply.error_text}")
        return self._listing(known)

    def _in_history(self, submission_ids: Sequence[str]) -> Listing:
        """A site may keep its event files from users. mbatchd has answered, so it is no error."""
        arguments = (*bhist.ARGUMENTS, *submission_ids)
        try:
            reply = self._lsf.ask("bhist", *arguments, timeout=bhist.TIMEOUT_SECONDS)
        except TimedOut:
            return Listing(())
        return self._listing(bhist.finished(reply.text))

    def _parameters(self) -> dict[str, str]:
        text = replies.checked_text(self._lsf.ask("bparams", "-a", timeout=USAGE_TIMEOUT_SECONDS))
        if not (found := re.findall(r"^\s*(\w+) *= *(\w*)", text, re.MULTILINE)):
            raise Unreachable("bparams listed no parameters.")
        return dict(found)
