"""Which of LoadLeveler's programs is asked what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.loadleveler import (
    command_file,
    exit_codes,
    inventory,
    llq,
    overrides,
    replies,
    script,
)
from scheduler.adapters.loadleveler.command_file import CommandFile
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.keywords import PREFIX, QUEUE
from scheduler.adapters.readings import StepReading
from scheduler.adapters.replies import (
    KILLED,
    LISTING_TIMEOUT_SECONDS,
    PROGRAM_NOT_STARTED,
    REQUEST_TIMEOUT_SECONDS,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
    joined,
    new_id,
)
from scheduler.adapters.standing import WAITING
from scheduler.commands import Command, Reply
from scheduler.errors import NotFound, Refused, Unreachable
from scheduler.records import JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.reports import Details
from scheduler.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.scripts import bash_script

# The programs format times and messages themselves. Newer releases of llstatus list machines only
# at that level.
FIXED_VARIABLES = {"TZ": "UTC0", "LC_ALL": "C", "LOADL_STATUS_LEVEL": "machine"}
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
        | {Ability.ATTRIBUTES, Ability.EXPLANATIONS, Ability.START_ESTIMATES}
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
    programs = ("llsubmit", "llq", "llcancel", "llstatus", "llclass")
    locating_variables = ("LOADL_CONFIG",)
    outcome_delay_seconds = 15  # in which the exit code is read
    default_poll_seconds = 30  # the long listing has 4 KB for each step

    def list_jobs(self) -> Listing:
        return llq.read_listing(self._ask("llq", "-l", timeout=LISTING_TIMEOUT_SECONDS))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        if not submission_ids:
            return Listing(())
        roster = self._find(submission_ids)
        answers = (
            self._ask("llq", "-l", *batch, timeout=LISTING_TIMEOUT_SECONDS)
            for batch in in_batches([step.spelling for step in roster.steps])
        )
        found = joined(map(llq.read_listing, answers))
        jobs = {job.id: job for job in found.jobs}
        return Listing(tuple(jobs.values()), roster.unreadable + found.unreadable)

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = self._ask("llstatus", timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(table)  # so as not to wait twice for a manager that is down
        long_listing = self._ask("llstatus", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return inventory.read_nodes(table, long_listing)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return inventory.read_classes(self._ask("llclass", "-l"))

    def details(self, job: JobRecord) -> Details:
        for step in self._find([job.id]).steps:
            # With -x, the step's own schedd answers, and adds what the step has used.
            if attributes := llq.read_attributes(self._ask("llq", "-l", "-x", step.spelling)):
                if job.state not in WAITING:
                    return Details(attributes=attributes)
                evaluation = llq.read_evaluation(self._ask("llq", "-s", step.spelling))
                return replace(evaluation, attributes=attributes)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")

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
        return command_file.job_name(name)

    def submit_command(self, submission: Submission) -> Command:
        command = self.command(
            "llsubmit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        file = CommandFile(submission)
        arguments = (*command.argv, submission.script, file.keywords(), file.commands())
        argv = ("bash", "-c", exit_codes.SUBMIT, "jobdeck", *arguments)
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        words = f"{reply.text}\n{reply.error_text}".strip()
        ids = [job.submission_id for job in map(read_id, SUBMITTED.findall(words)) if job]
        if NOT_SUBMITTED in words and not ids and not replies.LOST_IN_TRANSIT.search(words):
            raise Refused(words[-4000:])
        return new_id(reply, ids, replies.LOST_IN_TRANSIT)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        job = read_id(submission_id)
        return CommandFile(submission).log_patterns(job, user) if job else ()

    def stop(self, ids: Sequence[str]) -> None:
        for each in ids:
            if not (read_id(each) or each.isdecimal()):
                raise Refused(f"“{each}” is not a LoadLeveler job id.")
        steps = [step.spelling for step in self._find(ids).steps if not step.is_over]
        for batch in in_batches(steps):
            reply = self._ask("llcancel", *batch)
            if reply.exit_code == 0 and not replies.has_errors(reply):
                continue
            words = reply.complaint
            was_cut_short = reply.exit_code < 0 or reply.exit_code in KILLED + PROGRAM_NOT_STARTED
            is_down = replies.NOT_CONNECTED.search(words) or replies.LOST_IN_TRANSIT.search(words)
            if was_cut_short or is_down:
                raise Unreachable(words)
            # The steps may have ended by themselves meanwhile.
            if not all(step.is_over for step in self._find(batch).steps):
                raise Refused(words)

    def step_usage_seconds(self) -> float | None:
        return USUAL_ACCOUNTING_SECONDS

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        roster = self._find(ids_on_nodes, USAGE_TIMEOUT_SECONDS)
        if not (steps := [step.spelling for step in roster.steps]):
            return ()
        return llq.read_usage(self._ask("llq", "-l", "-x", *steps, timeout=USAGE_TIMEOUT_SECONDS))

    def _find(self, ids: Sequence[str], timeout: float = LISTING_TIMEOUT_SECONDS) -> llq.Roster:
        """The steps that these jobs or steps are.

        The ids are not given to llq: it would complete a bare number with this machine's name,
        and might say that it knows no such job when it only misses the host's domain.
        """
        wanted = {str(each) for each in map(read_id, ids) if each}
        reply = self._ask("llq", *llq.ROSTER_ARGUMENTS, timeout=timeout)
        roster = llq.read_roster(reply)
        steps = [each for each in roster.steps if {str(each.id), each.id.submission_id} & wanted]
        return roster._replace(steps=steps)

    def _ask(
        self, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS
    ) -> Reply:
        command = self.command(program, *arguments, env=FIXED_VARIABLES, timeout_seconds=timeout)
        return self.run(command)
