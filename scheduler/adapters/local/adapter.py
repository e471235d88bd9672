"""The built-in queue for the machine that Jobdeck runs on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from scheduler.adapters import sbatch_dialect
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Evidence, Feature
from scheduler.adapters.local import dry_run, replies
from scheduler.adapters.local.origin import read_origin
from scheduler.adapters.readings import NodeReading, Recording
from scheduler.adapters.shared.replies import in_batches
from scheduler.model.commands import NOT_STARTED, Command, Reply
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, Refused, Unsupported
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import JobRecord, Listing, NodeRecord, NodeState, QueueRecord
from scheduler.model.reports import Claim, Details, Origin, Outlook, Process, Trial
from scheduler.model.requests import (
    JobOptions,
    LogPattern,
    ScriptReading,
    ScriptWarning,
    Starter,
    Submission,
)
from scheduler.notation.scripts import lines_of
from scheduler.runner import program
from scheduler.runner.execution import usage_files
from scheduler.runner.model import unsupported_options
from scheduler.runner.model.ids import format_dependency, parse_awaited, parse_id
from scheduler.runner.model.machine import QUEUE_NAME
from scheduler.sbatch import filenames, script
from scheduler.sbatch.arguments import arguments_for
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
    features = frozenset({Feature.ARRAYS})
    abilities = frozenset(
        {
            Ability.OUTCOMES,
            Ability.UNIX_GROUPS,
            Ability.QUEUES,
            Ability.JOB_USAGE,
            Ability.ATTRIBUTES,
            Ability.RESOURCE_USE,
            Ability.EXPLANATIONS,
            Ability.START_ESTIMATES,
            Ability.PLACE,
            Ability.RERUN,
            Ability.NEW_DEPENDENCIES,
            Ability.DRY_RUN,
            Ability.ORIGIN,
            Ability.PROCESSES,
            Ability.PAST_JOBS,
            Ability.OUTLOOK,
        }
    )
    controls = frozenset(Control) - {Control.CLEAR_ERROR}
    task_separator = "_"
    submit_time_error_seconds = 0
    tasks_share_submit_time = True
    control_notes = {
        Control.SUSPEND: "The job keeps its cores and memory, and its time limit stops counting.",
        Control.SIGNAL: "Every process of the job gets it, and ends unless it handles that signal.",
        Control.LOWER_PRIORITY: "The job then waits behind all others, and cannot be raised again.",
        Control.REQUEUE: "The job starts again from the beginning, and overwrites its output.",
    }
    dependency_kinds = frozenset({After.SUCCESS, After.END, After.FAILURE})
    options = frozenset(
        {"time_limit_seconds", "cores", "memory_bytes", "array", "arguments", "script_arguments"}
    )
    option_hints = {"arguments": "As for sbatch, such as --output=run.log"}
    default_poll_seconds = 2
    longest_task_list = 100_000  # a login shell takes a command of at most 128 KiB
    records_usage = True

    def list_jobs(self) -> Listing:
        return replies.listing(self._ask("list", key="jobs"))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        batches = _batches(submission_ids)
        return replies.listing(
            [job for ids in batches for job in self._ask("list", *ids, key="jobs")]
        )

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        node = self._ask("node", key="node")
        state = NodeState.in_service(node["cpus_allocated"], node["cpus"])
        return (NodeRecord(**node, state=state, queues=(QUEUE_NAME,)),)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        (node,) = self.list_nodes()
        queue = QueueRecord(
            name=QUEUE_NAME,
            is_default=True,
            most_nodes=1,
            most_cpus=node.cpus,
            most_memory_bytes=node.memory_bytes,
        )
        return (queue,)

    def outlook(self) -> Outlook:
        """No job overtakes another, so while one waits the idle cores are spoken for."""
        outlook = self._ask("outlook", key="outlook")
        since = replies.moment(outlook["claimed_since"])
        return Outlook(claims=(Claim(nodes=outlook["node"], starts_at=since),) if since else ())

    def private_data(self) -> PrivateData:
        """The queue has one user."""
        return {}

    def details(self, job: JobRecord) -> Details:
        return replies.details(self._ask_about(job, "details"))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return OBSTACLES.get(job.reason, Obstacle.UNKNOWN)

    def origin(self, job: JobRecord) -> Origin:
        return read_origin(job, self._ask_about(job, "origin"))

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return tuple(Process(**each) for each in self._ask_about(job, "processes"))

    def past_jobs(self, user: str, since: datetime) -> Listing:
        jobs = self._ask("past", str(max(int(since.timestamp()), 0)), key="jobs")
        return replies.listing([job for job in jobs if job["user"] == user])

    def dry_run(self, submission: Submission) -> Trial:
        return dry_run.trial(self.run, partial(self._submit_command, "try"), submission)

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
        return replace(self._submit_command("submit", submission), fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        if reply.exit_code in (program.REFUSED, NOT_STARTED):
            raise Refused(reply.complaint)
        return str(replies.answer(reply, "id"))

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        arguments = submission.options.arguments
        name = script.readable_settings("", arguments).get("job-name")
        return filenames.log_patterns(
            submission, submission_id, user, name or self.job_name(submission.name)
        )

    def appends_to_logs(self, submission: Submission) -> bool:
        return sbatch_dialect.setting(submission, "open-mode") == "append"

    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        lists = (",".join(_conditions(each)) for each in (old, submission.dependencies))
        self._ask("depend", submission_id, *lists, key="id")

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        if order.control not in self.controls:
            raise Unsupported("Jobs on this machine have no error state to clear.")
        refused = {}
        for each in ids:
            try:
                parse_id(each)
            except ValueError as error:
                refused[each] = str(error)
        verb = (
            (order.control, order.signal) if order.control is Control.SIGNAL else (order.control,)
        )
        for batch in _batches([each for each in ids if each not in refused]):
            reply = self.run(self._command(*map(str, verb), *batch))
            if reply.exit_code == program.REFUSED:
                refused |= dict.fromkeys(batch, reply.complaint)
            else:
                refused |= replies.answer(reply, "refusals")
        return {id: Refusal(words) for id, words in refused.items()}

    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        usage = self._ask("usage", *(f"{name}={at}" for name, at in cursor.items()), key="usage")
        return Recording(
            node=usage["node"],
            step_seconds=usage_files.STEP_SECONDS,
            reading=NodeReading(**usage["reading"]),
            curves=[replies.curve(each, usage["node"]) for each in usage["curves"]],
        )

    def _submit_command(self, verb: str, submission: Submission) -> Command:
        path, chosen = submission.script, submission.only_tasks
        command = self._command(
            verb,
            *(program.ALSO_AFTER + each for each in _conditions(submission.dependencies)),
            *([f"{program.ONLY_TASKS}{chosen.numbers}"] if chosen else []),
            *(program.SCRIPT_ARGUMENT + each for each in submission.options.script_arguments),
            f"--job-name={self.job_name(submission.name)}",
            *arguments_for(self._effective(submission.options)),
            f"./{path}" if path.startswith("-") else path,
        )
        return replace(command, directory=submission.directory)

    def _effective(self, options: JobOptions) -> JobOptions:
        return JobOptions(**{name: getattr(options, name) for name in self.options})

    def _command(self, *arguments: str) -> Command:
        runner = program.python_module(program.MODULE)
        return self.command(*runner, "--state-dir", self.installation.state_directory, *arguments)

    def _ask(self, *arguments: str, key: str) -> Any:
        return replies.answer(self.run(self._command(*arguments)), key)

    def _ask_about(self, job: JobRecord, question: str) -> Any:
        if (answer := self._ask(question, job.id, key=question)) is None:
            raise NotFound(f"The queue on this machine no longer knows job {job.id}.")
        return answer


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return in_batches(list(dict.fromkeys(ids)), IDS_PER_COMMAND)


def _conditions(dependencies: Sequence[Dependency]) -> list[str]:
    try:
        conditions = [parse_awaited(each.after, each.id) for each in dependencies]
    except ValueError as error:
        raise Refused(str(error)) from error
    return list(map(format_dependency, conditions))
