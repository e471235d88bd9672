"""The adapter of the built-in queue, which runs jobs on the machine that Jobdeck runs on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NothingPrivate
from scheduler.adapters.declarations import (
    Arrays,
    Controls,
    DependencyRules,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.local import replies
from scheduler.adapters.local.capabilities.dependencies import LocalDependencyChanges
from scheduler.adapters.local.capabilities.details import LocalDetails
from scheduler.adapters.local.capabilities.dry_run import LocalDryRun
from scheduler.adapters.local.capabilities.history import LocalHistory
from scheduler.adapters.local.capabilities.inventory import LocalInventory
from scheduler.adapters.local.capabilities.origin import LocalOrigin
from scheduler.adapters.local.capabilities.outlook import LocalOutlook
from scheduler.adapters.local.capabilities.processes import LocalProcesses
from scheduler.adapters.local.capabilities.requeueing import LocalRequeueing
from scheduler.adapters.local.capabilities.shells import LocalShells
from scheduler.adapters.local.capabilities.usage import LocalRecordedUsage
from scheduler.adapters.local.client import Client
from scheduler.adapters.shared import sbatch_dialect
from scheduler.adapters.shared.control import read_ids
from scheduler.chunks import in_chunks
from scheduler.model.commands import NOT_STARTED, Command, Reply
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused, Unsupported
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import (
    TASK_NUMBER,
    JobOptions,
    LogPattern,
    ScriptReading,
    ScriptWarning,
    Starter,
    Submission,
)
from scheduler.notation.scripts import lines_of
from scheduler.runner import program
from scheduler.runner.model import unsupported_options
from scheduler.runner.model.ids import parse_id
from scheduler.sbatch import filenames, script
from scheduler.sbatch.header import read_header

IDS_PER_COMMAND = 5000
OBSTACLES = {
    "Resources": Obstacle.RESOURCES,
    "Priority": Obstacle.PRIORITY,
    "JobArrayTaskLimit": Obstacle.ARRAY_LIMIT,
    "JobHeldUser": Obstacle.HELD_BY_USER,
    program.HELD_AFTER_RESTORE: Obstacle.HELD_AFTER_RESTORE,
    "Dependency": Obstacle.DEPENDENCY,
    "DependencyNeverSatisfied": Obstacle.DEPENDENCY_NEVER,
}


class LocalAdapter(Adapter):
    title = "This machine"
    evidence = Evidence.LIVE
    dialect = sbatch_dialect.DIALECT
    capabilities = (
        LocalDetails,
        LocalOrigin,
        LocalProcesses,
        LocalDependencyChanges,
        LocalRequeueing,
        LocalShells,
        LocalHistory,
        LocalDryRun,
        LocalInventory,
        LocalOutlook,
        NothingPrivate,  # the queue has one user
        LocalRecordedUsage,
    )
    options = Options(
        usual=(
            "time_limit_seconds",
            "cores",
            "memory_bytes",
            "array",
            "script_arguments",
            "continue_times",
            "warning_seconds",
        ),
        hints={"arguments": "As for sbatch, such as --output=run.log"},
    )
    controls = Controls(
        offered=frozenset(Control) - {Control.CLEAR_ERROR},
        notes={
            Control.SUSPEND: (
                "The job keeps its cores and memory, and its time limit stops counting."
            ),
            Control.SIGNAL: (
                "Every process of the job gets it, and ends unless it handles that signal."
            ),
            Control.LOWER_PRIORITY: (
                "The job then waits behind all others, and cannot be raised again."
            ),
            Control.REQUEUE: "The job starts again from the beginning, and overwrites its output.",
        },
    )
    dependency_rules = DependencyRules(kinds=frozenset({After.SUCCESS, After.END, After.FAILURE}))
    arrays = Arrays(
        task_separator="_",
        longest_task_list=100_000,  # a login shell takes a command of at most 128 KiB
        can_rerun_tasks=True,
    )
    timing = Timing(
        default_poll_seconds=2, submit_time_error_seconds=0, tasks_share_submit_time=True
    )
    reporting = Reporting(unix_groups=True)

    def list_jobs(self) -> Listing:
        return replies.listing(self._client.ask("list", key="jobs"))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        batches = _batches(submission_ids)
        return replies.listing(
            [job for ids in batches for job in self._client.ask("list", *ids, key="jobs")]
        )

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return OBSTACLES.get(job.reason, Obstacle.UNKNOWN)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        reading = script.read_script(text)
        warnings = {warning.line: warning for warning in reading.warnings}
        effective = {each.name: each for each in read_header(lines_of(text)).components[0]}
        for option in effective.values():
            if message := unsupported_options.warning(option.name, option.value):
                warnings.setdefault(option.line, ScriptWarning(option.line, message))
        return ScriptReading(
            tuple(
                each if each.option in cls.options else replace(each, option=None)
                for each in reading.directives
            ),
            tuple(warnings[line] for line in sorted(warnings)),
            reading.asked,
        )

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return sbatch_dialect.starter(body, options)

    def job_name(self, name: str) -> str:
        return sbatch_dialect.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return sbatch_dialect.setting(submission, "job-name")

    def submit_command(self, submission: Submission) -> Command:
        return replace(self._client.submit_command("submit", submission), fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        if reply.exit_code in (program.REFUSED, NOT_STARTED):
            raise Refused(reply.complaint)
        return str(replies.answer(reply, "id"))

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return filenames.log_patterns(submission, submission_id, user, self._name_of(submission))

    def task_log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        name = self._name_of(submission)
        return filenames.log_patterns(submission, submission_id, user, name, TASK_NUMBER)

    def _name_of(self, submission: Submission) -> str:
        given = script.readable_settings("", submission.options.arguments).get("job-name")
        return given or self.job_name(submission.name)

    def appends_to_logs(self, submission: Submission) -> bool:
        return sbatch_dialect.setting(submission, "open-mode") == "append"

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        if order.control not in self.controls:
            raise Unsupported("Jobs on this machine have no error state to clear.")
        valid, refusals = read_ids(ids, parse_id)
        verb = (
            (order.control, order.signal) if order.control is Control.SIGNAL else (order.control,)
        )
        for batch in _batches(list(valid)):
            reply = self.run(self._client.command(*map(str, verb), *batch))
            if reply.exit_code == program.REFUSED:
                refusals |= dict.fromkeys(batch, Refusal(reply.complaint))
            else:
                refused = replies.answer(reply, "refusals")
                refusals |= {each: Refusal(words) for each, words in refused.items()}
        return refusals

    @property
    def _client(self) -> Client:
        return Client(self)


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return in_chunks(list(dict.fromkeys(ids)), IDS_PER_COMMAND)
