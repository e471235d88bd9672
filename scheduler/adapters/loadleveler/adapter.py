"""LoadLeveler's adapter: the declarations, and the core that lists, submits and controls jobs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NothingPrivate
from scheduler.adapters.declarations import (
    Controls,
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.loadleveler import control, exit_codes, obstacles, replies, script
from scheduler.adapters.loadleveler import submission as loadleveler_submission
from scheduler.adapters.loadleveler.capabilities.details import LoadLevelerDetails
from scheduler.adapters.loadleveler.capabilities.exit_codes import LoadLevelerExitCodeFiles
from scheduler.adapters.loadleveler.capabilities.history import LoadLevelerHistory
from scheduler.adapters.loadleveler.capabilities.inventory import LoadLevelerInventory
from scheduler.adapters.loadleveler.capabilities.origin import LoadLevelerOrigin
from scheduler.adapters.loadleveler.capabilities.outlook import LoadLevelerOutlook
from scheduler.adapters.loadleveler.capabilities.processes import LoadLevelerProcesses
from scheduler.adapters.loadleveler.capabilities.share import LoadLevelerFairShare
from scheduler.adapters.loadleveler.capabilities.shells import LoadLevelerShells
from scheduler.adapters.loadleveler.capabilities.usage import LoadLevelerStepUsage
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.command_file import job_options
from scheduler.adapters.loadleveler.command_file.syntax import PREFIX, QUEUE
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.listing import dependencies, llq
from scheduler.adapters.loadleveler.submission import CommandFile
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    joined,
)
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Order, Refusals
from scheduler.model.errors import Refused
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.notation.scripts import bash_script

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
    capabilities = (
        LoadLevelerDetails,
        LoadLevelerOrigin,
        LoadLevelerProcesses,
        LoadLevelerExitCodeFiles,
        LoadLevelerShells,
        LoadLevelerHistory,
        LoadLevelerFairShare,
        LoadLevelerInventory,
        LoadLevelerOutlook,
        NothingPrivate,  # any user may run llq for all
        LoadLevelerStepUsage,
    )
    options = Options(
        usual=("account", "nodes", "cores", "memory_bytes", "features"),
        hints={
            "queue": "The class, for every step of the job",
            "time_limit_seconds": "For each step of the job",
            "priority": "From -50 to 50. It orders only your own jobs",
        },
    )
    controls = Controls(offered=control.TABLE.offered, notes=control.TABLE.notes)
    dependency_rules = DependencyRules(
        note=(
            "LoadLeveler has dependencies only between the steps of one job. Put the steps in one "
            "script, name each with # @ step_name, and write # @ dependency = (first == 0)."
        ),
    )
    detection = Detection(
        programs=("llsubmit", "llq", "llcancel", "llstatus", "llclass"),
        locating_variables=("LOADL_CONFIG",),
    )
    timing = Timing(
        default_poll_seconds=30,  # the long listing has 4 KB for each step
        outcome_delay_seconds=15,  # in which the exit code is read
    )
    reporting = Reporting(outcomes=False, unix_groups=True)
    example_id = "host.987654321"

    def list_jobs(self) -> Listing:
        reply = self._client.ask("llq", "-l", timeout=LISTING_TIMEOUT_SECONDS)
        return dependencies.with_dependencies(llq.read_listing(reply))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        if not submission_ids:
            return Listing(())
        summaries = self._client.find(submission_ids)
        answers = (
            self._client.ask("llq", "-l", *batch, timeout=LISTING_TIMEOUT_SECONDS)
            for batch in in_chunks([step.native_id for step in summaries.steps])
        )
        found = dependencies.with_dependencies(joined(map(llq.read_listing, answers)))
        jobs = {job.id: job for job in found.jobs}
        return Listing(tuple(jobs.values()), summaries.unreadable + found.unreadable)

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        keywords = job_options.keywords_for(options, {}) | job_options.LOGS
        keywords["environment"] = job_options.environment(options)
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
            raise Refused(self.dependency_rules.note)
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
        if NOT_SUBMITTED in words and not ids and not replies.ERRORS.lost_in_transit.search(words):
            raise Refused(words[-4000:])
        return replies.ERRORS.submitted_id(reply, ids)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        job = read_id(submission_id)
        return CommandFile(submission).log_patterns(job, user) if job else ()

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.apply_order(self._client, order, ids)

    @property
    def _client(self) -> Client:
        return Client(self)
