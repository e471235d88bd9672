"""The built-in queue for the machine that Jobdeck runs on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from scheduler.adapters import sbatch_dialect
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Evidence, Feature
from scheduler.adapters.readings import Curve, NodeReading, Recording
from scheduler.commands import NOT_STARTED, Command, Reply
from scheduler.errors import Refused, Unreachable
from scheduler.records import JobRecord, Listing, NodeRecord, NodeState, QueueRecord, Sample
from scheduler.requests import (
    JobOptions,
    LogPattern,
    ScriptReading,
    ScriptWarning,
    Starter,
    Submission,
)
from scheduler.runner import curves, program, unsupported
from scheduler.runner.machine import QUEUE_NAME
from scheduler.sbatch import filenames, script
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.header import read_header
from scheduler.scripts import lines_of
from scheduler.states import Cause, State

IDS_PER_COMMAND = 5000
LONGEST_NAME = 200


class LocalAdapter(Adapter):
    title = "This machine"
    evidence = Evidence.LIVE
    dialect = sbatch_dialect.DIALECT
    features = frozenset({Feature.ARRAYS})
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.UNIX_GROUPS, Ability.QUEUES, Ability.JOB_USAGE}
    )
    options = frozenset({"time_limit_seconds", "cores", "memory_bytes", "array", "arguments"})
    option_hints = {"arguments": "As for sbatch, such as --output=run.log"}
    default_poll_seconds = 2
    records_usage = True

    def list_jobs(self) -> Listing:
        return _listing(self._ask("list", key="jobs"))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        batches = _batches(submission_ids)
        return _listing([job for ids in batches for job in self._ask("list", *ids, key="jobs")])

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        node = self._ask("node", key="node")
        if node["cpus_allocated"] >= node["cpus"]:
            state = NodeState.ALLOCATED
        else:
            state = NodeState.MIXED if node["cpus_allocated"] else NodeState.IDLE
        return (NodeRecord(**node, state=state, queues=(QUEUE_NAME,)),)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        return (QueueRecord(name=QUEUE_NAME, is_default=True),)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        reading = script.read_script(text)
        warnings = {warning.line: warning for warning in reading.warnings}
        effective = {each.name: each for each in read_header(lines_of(text)).components[0]}
        for option in effective.values():
            if message := unsupported.warning(option.name, option.value):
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
        # The name may become part of a file's, through %x.
        safe = "".join(each if each.isprintable() and each != "/" else "_" for each in name)
        return safe.encode()[:LONGEST_NAME].decode(errors="ignore").strip() or "job"

    def submit_command(self, submission: Submission) -> Command:
        path = submission.script
        command = self._command(
            "submit",
            f"--job-name={self.job_name(submission.name)}",
            *arguments_for(self._effective(submission.options)),
            f"./{path}" if path.startswith("-") else path,
        )
        return replace(command, directory=submission.directory, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        if reply.exit_code in (program.REFUSED, NOT_STARTED):
            raise Refused(reply.complaint)
        return str(_answer(reply, "id"))

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        arguments = submission.options.arguments
        name = script.readable_settings("", arguments).get("job-name")
        return filenames.log_patterns(
            submission, submission_id, user, name or self.job_name(submission.name)
        )

    def stop(self, ids: Sequence[str]) -> None:
        for batch in _batches(ids):
            reply = self.run(self._command("stop", *batch))
            if reply.exit_code == program.REFUSED:
                raise Refused(reply.complaint)
            if reply.exit_code != 0:
                raise Unreachable(reply.complaint)

    def recorded_usage(self, cursor: Mapping[str, float]) -> Recording:
        usage = self._ask("usage", *(f"{name}={at}" for name, at in cursor.items()), key="usage")
        return Recording(
            node=usage["node"],
            step_seconds=curves.STEP_SECONDS,
            reading=NodeReading(**usage["reading"]),
            curves=[_curve(each, usage["node"]) for each in usage["curves"]],
        )

    def _effective(self, options: JobOptions) -> JobOptions:
        return JobOptions(**{name: getattr(options, name) for name in self.options})

    def _command(self, *arguments: str) -> Command:
        runner = program.python_module(program.MODULE)
        return self.command(*runner, "--state-dir", self.installation.state_directory, *arguments)

    def _ask(self, *arguments: str, key: str) -> Any:
        return _answer(self.run(self._command(*arguments)), key)


def _answer(reply: Reply, key: str) -> Any:
    if reply.exit_code != 0:
        raise Unreachable(reply.complaint)
    try:
        # The answer is the last line: a login's profile may have printed others.
        return json.loads(reply.text.splitlines()[-1])[key]
    except (ValueError, LookupError, TypeError) as error:
        raise Unreachable(f"The queue's answer cannot be read: {reply.complaint}") from error


def _batches(ids: Sequence[str]) -> list[list[str]]:
    """A command line has a greatest length."""
    unique = list(dict.fromkeys(ids))
    return [unique[at : at + IDS_PER_COMMAND] for at in range(0, len(unique), IDS_PER_COMMAND)]


def _listing(entries: list[Any]) -> Listing:
    jobs = []
    unreadable = []
    for entry in entries:
        try:
            jobs.append(_record(entry))
        except (ValueError, LookupError, TypeError):
            unreadable.append(json.dumps(entry))
    return Listing(tuple(jobs), tuple(unreadable))


def _record(entry: dict[str, Any]) -> JobRecord:
    fields = {
        **entry,
        "state": State(entry["state"]),
        "cause": entry["cause"] and Cause(entry["cause"]),
    }
    for name in ("submitted_at", "started_at", "ended_at"):
        fields[name] = entry[name] and datetime.fromtimestamp(entry[name], UTC)
    return JobRecord(**fields)


def _curve(entry: dict[str, Any], node: str) -> Curve:
    samples = [
        Sample(
            at=at,
            seconds=seconds,
            node=node,
            job=entry["job"],
            cpu_cores=cpu_cores if cpu_cores >= 0 else None,
            memory_bytes=memory_bytes if memory_bytes >= 0 else None,
        )
        for at, seconds, cpu_cores, memory_bytes in entry["points"]
    ]
    return Curve(name=entry["name"], job=entry["job"], has_ended=entry["ended"], samples=samples)
