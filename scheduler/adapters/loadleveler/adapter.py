"""Which of LoadLeveler's programs is asked what."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters import processes
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.loadleveler import (
    control,
    exit_codes,
    inventory,
    llq,
    llqres,
    llsummary,
    origin,
    overrides,
    replies,
    script,
    waiting,
)
from scheduler.adapters.loadleveler import submission as loadleveler_submission
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.keywords import PREFIX, QUEUE
from scheduler.adapters.loadleveler.submission import CommandFile
from scheduler.adapters.past import PAST_JOBS_TIMEOUT_SECONDS, ended_since
from scheduler.adapters.readings import StepReading
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
    joined,
    new_id,
)
from scheduler.adapters.shared.states import WAITING
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Order, Refusals
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Outlook, Process
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.model.states import State
from scheduler.notation import hostlists
from scheduler.notation.scripts import bash_script

USUAL_ACCOUNTING_SECONDS = 300  # JOB_ACCT_Q_POLICY

SUBMITTED = re.compile(r'llsubmit: The job "([^"]+)"(?: with \S+ job steps?)? has been submitted')
NOT_SUBMITTED = "has not been submitted"


class LoadLevelerAdapter(Adapter):
    title = "LoadLeveler"
    evidence = Evidence.PUBLISHED
    dialect = Dialect(
        name=PREFIX,
        variable_prefixes=("LOADL_",),
        job_id="$LOADL_STEP_ID",
        cores="${OMP_NUM_THREADS:-1}",
        parallel_example="""\
echo "Step $LOADL_STEP_ID has the nodes $LOADL_PROCESSOR_LIST."

# poe starts one copy for each task. An MPI program is started the same way.
poe bash -c 'echo "Task $MP_CHILD runs on $(hostname)"'""",
    )
    features = frozenset({Feature.MULTI_NODE})
    abilities = frozenset(
        {Ability.EXIT_CODE_FILES, Ability.UNIX_GROUPS, Ability.QUEUES, Ability.JOB_USAGE}
        | {Ability.ATTRIBUTES, Ability.EXPLANATIONS, Ability.START_ESTIMATES, Ability.PLACE}
        | {Ability.ORIGIN, Ability.PROCESSES, Ability.PAST_JOBS, Ability.FAIR_SHARE}
        | {Ability.OUTLOOK}
    )
    controls = frozenset(control.RULES)
    control_notes = control.NOTES
    dependency_note = (
        "LoadLeveler has dependencies only between the steps of one job. Put the steps in one "
        "script, name each with # @ step_name, and write # @ dependency = (first == 0)."
    )
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes"}
        | {"priority", "features"}
    )
    option_hints = {
        "queue": "The class, for every step of the job",
        "time_limit_seconds": "For each step of the job",
        "priority": "From -50 to 50. It orders only your own jobs",
    }
    example_id = "host.987654321"
    programs = ("llsubmit", "llq", "llcancel", "llstatus", "llclass")
    locating_variables = ("LOADL_CONFIG",)
    outcome_delay_seconds = 15  # in which the exit code is read
    default_poll_seconds = 30  # the long listing has 4 KB for each step

    def list_jobs(self) -> Listing:
        reply = self._ll.ask("llq", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return waiting.with_dependencies(llq.read_listing(reply))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        if not submission_ids:
            return Listing(())
        roster = self._ll.find(submission_ids)
        answers = (
            self._ll.ask("llq", "-l", *batch, timeout=LISTING_TIMEOUT_SECONDS)
            for batch in in_batches([step.spelling for step in roster.steps])
        )
        found = waiting.with_dependencies(joined(map(llq.read_listing, answers)))
        jobs = {job.id: job for job in found.jobs}
        return Listing(tuple(jobs.values()), roster.unreadable + found.unreadable)

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = self._ll.ask("llstatus", timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(table)  # so as not to wait twice for a manager that is down
        long_listing = self._ll.ask("llstatus", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return inventory.read_nodes(table, long_listing)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return inventory.read_classes(self._ll.ask("llclass", "-l"))

    def private_data(self) -> PrivateData:
        """Any user may run llq for all."""
        return {}

    def details(self, job: JobRecord) -> Details:
        for step in self._ll.find([job.id]).steps:
            # With -x, the step's own schedd answers, and adds what the step has used.
            if attributes := llq.read_attributes(self._ll.ask("llq", "-l", "-x", step.spelling)):
                if job.state not in WAITING:
                    return Details(attributes=attributes)
                return replace(self._why_it_waits(job, step.spelling), attributes=attributes)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return waiting.OBSTACLES.get(job.reason, Obstacle.UNKNOWN)

    def origin(self, job: JobRecord) -> Origin:
        if section := self._in_queue(job):
            return origin.read(section)
        # To ask for the one job would take its host's domain, which is no longer known.
        history = llsummary.sections_of(self._history(job.user, job.submitted_at))
        for step_id, section in reversed(history):
            if str(read_id(step_id)) == job.id:
                return origin.read(section)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        section = self._in_queue(job)
        if not (hosts := llq.hosts_of(section)):  # in their own order, which job.nodes has lost
            raise NotFound(f"Step {job.id} is not running.")
        marks = {"LOADL_STEP_ID": replies.field(section, "Job Step Id")}
        return processes.read(self.run(processes.over_ssh(hosts[0], marks)))

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        return shlex.join(["ssh", hostlists.expand(job.nodes)[0]]) if job.nodes else ""

    def past_jobs(self, user: str, since: datetime) -> Listing:
        listing = waiting.with_dependencies(llsummary.read_listing(self._history(user, since)))
        dated = [job for job in listing.jobs if job.ended_at]
        return replace(listing, jobs=ended_since(dated, since))

    def own_share(self, user: str) -> Facts:
        return llsummary.read_totals(self._ll.ask("llsummary", "-u", user))

    def outlook(self) -> Outlook:
        return llqres.read(self._ll.ask("llqres", "-l"))

    def exit_codes_left(self, directory: str, submission_id: str) -> Mapping[str, int]:
        if not (job := read_id(submission_id)):
            return {}
        return exit_codes.read_codes(self.run(exit_codes.read_command(directory, job)), job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        keywords = overrides.keywords_for(options, {}) | overrides.LOGS
        keywords["environment"] = overrides.environment(options)
        statements = [*(f"{keyword} = {value}" for keyword, value in keywords.items()), QUEUE]
        text = bash_script([f"{PREFIX} {each}" for each in statements], body)
        return Starter({"job.sh": text}, "job.sh")

    def job_name(self, name: str) -> str:
        return loadleveler_submission.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return loadleveler_submission.own_name(submission.script_text)

    def submit_command(self, submission: Submission) -> Command:
        if submission.dependencies:
            raise Refused(self.dependency_note)
        if submission.only_tasks:
            raise Refused("LoadLeveler cannot run only some steps again. Submit the whole job.")
        command = self.command(
            "llsubmit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        file = CommandFile(submission)
        arguments = (*command.argv, submission.script, file.keywords(), file.commands())
        argv = ("bash", "-c", exit_codes.SUBMIT, "jobdeck", *arguments)
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        words = reply.all_text
        ids = [job.submission_id for job in map(read_id, SUBMITTED.findall(words)) if job]
        if NOT_SUBMITTED in words and not ids and not replies.LOST_IN_TRANSIT.search(words):
            raise Refused(words[-4000:])
        return new_id(reply, ids, replies.LOST_IN_TRANSIT)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        job = read_id(submission_id)
        return CommandFile(submission).log_patterns(job, user) if job else ()

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.carry_out(self._ll, order, ids)

    def step_usage_seconds(self) -> float | None:
        return USUAL_ACCOUNTING_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        roster = self._ll.find(ids_on_nodes, USAGE_TIMEOUT_SECONDS)
        if not (steps := [step.spelling for step in roster.steps]):
            return ()
        return llq.read_usage(
            self._ll.ask("llq", "-l", "-x", *steps, timeout=USAGE_TIMEOUT_SECONDS)
        )

    @property
    def _ll(self) -> Client:
        return Client(self)

    def _in_queue(self, job: JobRecord) -> str:
        """The step's long listing; empty if it has left."""
        for step in self._ll.find([job.id]).steps:
            for _, section in llq.sections_of(self._ll.ask("llq", "-l", step.spelling)):
                return section
        return ""

    def _history(self, user: str, since: datetime | None) -> Reply:
        first, last = (int(each.timestamp()) if each else 0 for each in (since, datetime.now(UTC)))
        arguments = ("-l", "-u", user, "-e", str(first), "to", str(max(first, last)))
        return self._ll.ask("llsummary", *arguments, timeout=PAST_JOBS_TIMEOUT_SECONDS)

    def _why_it_waits(self, job: JobRecord, spelling: str) -> Details:
        details = Details()
        with suppress(Unreachable):
            details = llq.read_evaluation(self._ll.ask("llq", "-s", spelling))
        if self.obstacle(job) is Obstacle.UNKNOWN:
            details = replace(details, obstacle=waiting.obstacle_in(details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                place, among = waiting.place(job, self._ll.ask("llq", "-l", "-c", job.queue))
                details = replace(details, place=place, place_among=among)
        return details
