"""The part of an adapter that Torque, Moab and PBS Pro share."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import ClassVar

from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Arrays, Controls, DependencyRules
from scheduler.adapters.pbs import control as pbs_control
from scheduler.adapters.pbs import jobs, logs, obstacles, replies, signals
from scheduler.adapters.pbs import submission as pbs_submission
from scheduler.adapters.pbs.control import Call, Listed, Target
from scheduler.adapters.pbs.ids import JobId, is_id, read_id, read_target
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.options import depend
from scheduler.adapters.pbs.options.settings import Setting
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.script import QsubRules, Values
from scheduler.adapters.shared.control import read_ids
from scheduler.adapters.shared.names import plain_name
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    listing_of,
)
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.errors import ClusterError, NotFound, Unreachable, Unsupported
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission

MAX_NAME_LENGTH = 200  # PBS Pro takes 230, and the rest of a log's file name must fit too
# qstat writes times in its own zone, without saying which.
FIXED = {"TZ": "UTC", "LC_ALL": "C"}
# This runs the program $0 for each id, and ends as the last run that failed did.
FOR_EACH = 'status=0; for id; do "$0" "$id" || status=$?; done; exit "$status"'


class PbsAdapter(Adapter):
    qsub: ClassVar[QsubRules]
    controls = Controls(offered=pbs_control.TABLE.offered, notes=pbs_control.TABLE.notes)
    dependency_rules = DependencyRules(kinds=frozenset(depend.WORDS))
    arrays = Arrays(can_rerun_tasks=True)

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        asked = {read_id(each).number: each for each in submission_ids if is_id(each)}
        found, unknown = self.jobs_by_id(list(asked.values()), LISTING_TIMEOUT_SECONDS)
        listing = self._listing(found)
        # The server may spell its own name otherwise than it did at submission.
        records = [
            replace(job, submission_id=asked[read_id(job.submission_id).number])
            for job in listing.jobs
        ]
        unanswered = self._unanswered(asked.values(), found, unknown)
        notes = [f"{each} was neither listed nor called unknown" for each in unanswered]
        return Listing(tuple(records), (*listing.unreadable, *notes))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.obstacle(job)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return cls.qsub.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        values = pbs_submission.settings_for(cls.qsub, options, {})
        return cls.qsub.starter(body, [Setting(k, v) for k, v in values.items() if v])

    def job_name(self, name: str) -> str:
        return plain_name(name, MAX_NAME_LENGTH)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return pbs_submission.own_name(cls.qsub, submission)

    def submit_command(self, submission: Submission) -> Command:
        command = self.command(
            "qsub", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        argv = self._request(submission).argv(command.argv[0], submission.script)
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        return replies.read_new_id(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        values, job = self._request(submission).values, read_id(submission_id)
        paths = logs.JobPaths(submission.directory, user, self.run)
        try:
            return tuple(
                LogPattern(stream, pattern)
                for stream, letter in logs.letters(values.get("-j", "")).items()
                if logs.without_host(values.get(f"-{letter}", ""))[0] != "/dev/null"
                for pattern in self._log_files(letter, values, job, paths)
            )
        except ClusterError:  # which must not undo a submission that has succeeded
            return ()

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        if order.control not in self.controls:
            raise Unsupported(f"{self.title} cannot do that to a job.")
        targets, refusals = read_ids(ids, pbs_control.target_of)
        if order.control is Control.STOP:
            return refusals | self._stop(targets)
        queue, hidden = self._queue_of(targets)
        for given, target in list(targets.items()):
            if target.job.number in hidden:
                refusals[given] = hidden[targets.pop(given).job.number]
        return refusals | self._apply_to_tasks(order, targets, queue)

    @abstractmethod
    def _query(self, ids: Sequence[str], timeout: float) -> tuple[list[Attributes], set[str]]:
        """Return these jobs and their tasks, perhaps among others, and the unknown numbers."""

    @abstractmethod
    def read_job(self, job: Attributes) -> JobRecord:
        """Return the record for a job's attributes, or raise `ValueError` if it has no id."""

    @abstractmethod
    def _log_files(
        self, letter: str, values: Values, job: JobId, paths: logs.JobPaths
    ) -> list[str]:
        """Return the patterns for the output file (`o`) or the error file (`e`)."""

    @abstractmethod
    def _deletions(self, targets: Mapping[str, Target]) -> list[Call]:
        """Return the calls that delete these jobs and tasks, by the ids that were given."""

    @abstractmethod
    def _calls(
        self, command: Sequence[str], chosen: pbs_control.Chosen, queue: pbs_control.Queue
    ) -> tuple[list[Call], dict[str, Refusal]]:
        """Return the calls that run a command on these jobs, and the ids that it cannot reach."""

    def _stop(self, targets: Mapping[str, Target]) -> dict[str, Refusal]:
        return self._send(self._deletions(targets))

    def _apply_to_tasks(
        self, order: Order, targets: Mapping[str, Target], queue: pbs_control.Queue
    ) -> dict[str, Refusal]:
        """Apply any order but Stop, naming only the tasks to which it applies.

        Given an array, Torque's qrls stops at the first task without a hold, and PBS Pro's qrerun
        runs the finished tasks again too.
        """
        rule = pbs_control.TABLE.rule_for(order)
        due, refusals = rule.select(pbs_control.jobs_meant(targets, queue), pbs_control.why_not)
        left: pbs_control.Chosen = due
        if order.signal in signals.SENT_OVER_SSH:
            left, not_reached = signals.send_over_ssh(self.run, order.signal, due)
            refusals |= not_reached
        chosen: dict[tuple[str, ...], dict[str, list[Listed]]] = defaultdict(dict)
        for given, listed in left.items():
            for job in listed:
                for command in pbs_control.commands_for(order.control, rule, job):
                    chosen[command].setdefault(given, []).append(job)
        for command, its_jobs in chosen.items():
            calls, impossible = self._calls(command, its_jobs, queue)
            refusals |= impossible | self._send(calls)
        return refusals

    def _send(self, calls: Iterable[Call]) -> dict[str, Refusal]:
        refusals: dict[str, Refusal] = {}
        for call in calls:
            words = (call.program, *call.options, *call.operands)
            command = self.command(*words, env=FIXED, timeout_seconds=REQUEST_TIMEOUT_SECONDS)
            if call.is_one_at_a_time:
                command = replace(command, argv=("bash", "-c", FOR_EACH, *command.argv))
            reply = self.run(command)
            refusals |= pbs_control.read_refusals(call, reply)
        return refusals

    def _queue_of(
        self, targets: Mapping[str, Target]
    ) -> tuple[pbs_control.Queue, dict[str, Refusal]]:
        """Return the targets' submissions, and by number those that this user may not even see."""
        ids = {job.number: job.submission_id for job, _ in targets.values()}
        hidden: dict[str, Refusal] = {}
        while True:
            try:
                visible = [each for number, each in ids.items() if number not in hidden]
                found, _ = self.jobs_by_id(visible, LISTING_TIMEOUT_SECONDS)
            except Unreachable as problem:
                more = pbs_control.forbidden(str(problem))
                if more.keys() <= hidden.keys():
                    raise
                hidden |= more
            else:
                return pbs_control.by_submission((self.read_job(job), job) for job in found), hidden

    def _listing(self, found: Iterable[Attributes]) -> Listing:
        listing = listing_of(found, self.read_job, lambda job: job.get(ID) or "A job without id")
        return replace(listing, jobs=jobs.with_waiting_tasks_folded(listing.jobs))

    def jobs_by_id(self, ids: Sequence[str], timeout: float) -> tuple[list[Attributes], set[str]]:
        """Return the attributes of these jobs, and the numbers that the server calls unknown."""
        found: list[Attributes] = []
        unknown: set[str] = set()
        for batch in in_chunks(ids):
            numbers = {read_id(each).number for each in batch}
            listed, absent = self._query(batch, timeout)
            found += [job for job in listed if _number(job) in numbers]
            unknown |= absent
        return found, unknown

    @staticmethod
    def _unanswered(ids: Iterable[str], found: list[Attributes], unknown: set[str]) -> list[str]:
        """Return the ids that qstat passed over. Any task answers for its array."""
        listed = [read_id(job[ID]) for job in found if is_id(job.get(ID, ""))]
        answered = {(job.number, index) for job in listed for index in (job.task_index, None)}
        return [
            each
            for each in ids
            if (job := read_id(each)).number not in unknown
            and (job.number, job.task_index) not in answered
        ]

    def one_job(self, record: JobRecord) -> Attributes:
        """Return a job's attributes. The first of a range's tasks stands for them all."""
        job, tasks = read_target(record.id)
        job_id = job.task(tasks[0][0]) if tasks else record.id
        found, unknown = self.jobs_by_id([job_id], REQUEST_TIMEOUT_SECONDS)
        for each in found:
            if read_id(job_id).task_index in (None, read_id(each[ID]).task_index):
                return each
        if job.number in unknown:
            raise NotFound(f"{self.title} no longer knows the job {record.id}.")
        raise Unreachable(f"qstat said nothing of the job {job_id}.")

    def _request(self, submission: Submission) -> pbs_submission.Request:
        return pbs_submission.request(self.qsub, submission, self.job_name(submission.name))

    def server(self) -> Attributes:
        """Return the server's own settings."""
        return next(iter(replies.read_blocks(self.ask("qstat", "-B", "-f"), "Server").values()))

    def ask(self, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS) -> Reply:
        return self.run(self.command(program, *arguments, env=FIXED, timeout_seconds=timeout))


def _number(job: Attributes) -> str | None:
    return read_id(job[ID]).number if is_id(job.get(ID, "")) else None
