"""Which command carries out an order, on which jobs, and what its reply says of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.ids import JobId, read_id, read_target, short_id
from scheduler.adapters.pbs.replies import LOST_IN_TRANSIT, NOT_CONNECTED, Attributes
from scheduler.adapters.shared.replies import in_batches
from scheduler.model.commands import Reply
from scheduler.model.controls import APPLIES_TO, SIGNALS, Control, Order, Refusal
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.states import State

LOWEST_PRIORITY = "-1024"
UNKNOWN_JOB = 153  # an exit code
REJECTED_WHOLE = (1, 2)  # by a site's wrapper, or for an option that this version lacks
GONE = Refusal("The job is no longer in the queue.")
COMMANDS = {
    Control.HOLD: ("qhold", "-h", "u"),
    Control.SUSPEND: ("qsig", "-s", "suspend"),
    Control.RESUME: ("qsig", "-s", "resume"),
    Control.LOWER_PRIORITY: ("qalter", "-p", LOWEST_PRIORITY),
    Control.REQUEUE: ("qrerun",),
}
# The states in which there is nothing left for it to do.
FULFILLED_IN = {
    Control.HOLD: {State.HELD},
    Control.RELEASE: {State.QUEUED, State.BLOCKED, State.RUNNING, State.SUSPENDED},
    Control.SUSPEND: {State.SUSPENDED},
    Control.RESUME: {State.RUNNING},
}

_NO_RIGHTS = re.compile(r"Unauthorized Request|not permitted|permissions required")
_NOTHING_TO_DO = {
    "qdel": re.compile(
        r"nonexistent job id|Unknown Job Id|Job has finished"
        r"|invalid for state of job (?!MSG)|invalid state for job - (?:COMPLETE|EXITING)"
    ),
    "qrls": re.compile(r"slot limit in effect"),  # Torque's words for a job without that hold
}
_LAST_ID = re.compile(r"\s([0-9]+)(\[[0-9,:-]*\]|-[0-9]+)?(?:[.@]\S*)?\s*$")


class Target(NamedTuple):
    """A job, a whole array, or some of its tasks."""

    job: JobId
    tasks: tuple[range, ...]

    def covers(self, other: JobId) -> bool:
        if other.number != self.job.number:
            return False
        if self.tasks:
            return other.task_index is not None and any(other.task_index in t for t in self.tasks)
        return self.job.task_index in (None, other.task_index)


class Listed(NamedTuple):
    id: JobId
    record: JobRecord
    attributes: Attributes


Queue = Mapping[str, Sequence[Listed]]  # by job number
Chosen = Mapping[str, Sequence[Listed]]  # by the id that was given


@dataclass(frozen=True)
class Call:
    program: str
    options: tuple[str, ...]
    operands: Mapping[str, Sequence[str]]  # for each, the given ids that it stands for

    @property
    def given(self) -> list[str]:
        return [each for ids in self.operands.values() for each in ids]


def calls_of(command: Sequence[str], operands: Mapping[str, Sequence[str]]) -> list[Call]:
    return [
        Call(command[0], tuple(command[1:]), {each: operands[each] for each in batch})
        for batch in in_batches(list(operands))
    ]


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Each operand once, with the given ids that stand for it."""
    operands = defaultdict(list)
    for operand, given in pairs:
        operands[operand].append(given)
    return operands


def one_by_one(command: Sequence[str], chosen: Chosen) -> list[Call]:
    pairs = ((job.record.id, given) for given, listed in chosen.items() for job in listed)
    return calls_of(command, grouped(pairs))


def read_targets(ids: Iterable[str]) -> tuple[dict[str, Target], dict[str, Refusal]]:
    targets, invalid = {}, {}
    for each in ids:
        try:
            targets[each] = Target(*read_target(each))
        except Refused as problem:
            invalid[each] = Refusal(str(problem))
    return targets, invalid


def by_submission(records: Iterable[tuple[JobRecord, Attributes]]) -> Queue:
    """An array's own entry is left out where its tasks are listed."""
    groups = defaultdict(list)
    for record, attributes in records:
        job = read_id(record.id)
        groups[job.number].append(Listed(job, record, attributes))
    return {
        number: [each for each in group if each.id.task_index is not None] or group
        for number, group in groups.items()
    }


def meant(targets: Mapping[str, Target], queue: Queue) -> Chosen:
    """The listed jobs for which each given id stands."""
    tasks = {(n, each.id.task_index): [each] for n, group in queue.items() for each in group}
    return {
        given: [each for each in queue.get(target.job.number, ()) if target.covers(each.id)]
        if target.job.task_index is None
        else tasks.get((target.job.number, target.job.task_index), [])
        for given, target in targets.items()
    }


def why_pointless(control: Control, listed: Sequence[Listed]) -> Refusal | None:
    """Both accept a hold on a running job, and Torque says nothing of an unknown one."""
    states = {each.record.state for each in listed}
    if states & (APPLIES_TO[control] | FULFILLED_IN.get(control, set())):
        return None
    if unfinished := sorted(state for state in states if not state.is_final):
        return Refusal(f"That cannot be done to a job that is {unfinished[0]}.")
    return GONE


def commands_for(order: Order, job: Listed) -> list[tuple[str, ...]]:
    if job.record.state not in APPLIES_TO[order.control]:
        return []
    if order.control is Control.RELEASE:
        # One by one, so that the user's own hold goes even if an operator's has to stay.
        return [("qrls", "-h", hold) for hold in jobs.holds(job.attributes) or "u"]
    if order.control is not Control.SIGNAL:
        return [COMMANDS[order.control]]
    if order.signal not in SIGNALS:
        raise Refused(f"“{order.signal}” is not a signal that can be sent.")
    return [("qsig", "-s", f"SIG{order.signal}")]


def refusal(words: str) -> Refusal:
    return Refusal(words, lacks_rights=_NO_RIGHTS.search(words) is not None)


def forbidden(words: str) -> dict[str, Refusal]:
    """By number, the jobs that qstat would not show to this user."""
    lines = (line for line in words.splitlines() if _NO_RIGHTS.search(line))
    return {match[1]: refusal(line) for line in lines if (match := _LAST_ID.search(line))}


def read_refusals(call: Call, reply: Reply) -> dict[str, Refusal]:
    """The exit code tells of one job at most, so each complaint is matched by the id at its end."""
    errors = [line for line in reply.error_text.splitlines() if line.startswith(f"{call.program}:")]
    if reply.exit_code == 0 and not errors:
        return {}
    if NOT_CONNECTED.search(reply.complaint) or LOST_IN_TRANSIT.search(reply.complaint):
        raise Unreachable(reply.complaint)
    if not errors:
        if reply.exit_code == UNKNOWN_JOB and call.program != "qdel":  # Torque's, for its last id
            return dict.fromkeys([*call.operands.values()][-1], GONE)
        if reply.exit_code not in REJECTED_WHOLE:
            raise Unreachable(reply.complaint)
        return dict.fromkeys(call.given, refusal(reply.complaint))
    harmless = _NOTHING_TO_DO.get(call.program)
    by_id = {short_id(operand): given for operand, given in call.operands.items()}
    refusals: dict[str, Refusal] = {}
    for line in errors:
        if harmless and harmless.search(line):
            continue
        concerned = _concerned(line, by_id)
        if not concerned and len(by_id) > 1 and reply.exit_code not in REJECTED_WHOLE:
            raise Unreachable(line)
        refusals |= dict.fromkeys(concerned or call.given, refusal(" ".join(line.split())))
    return refusals


def _concerned(line: str, by_id: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """A complaint may name a task where its array was asked for."""
    if not (match := _LAST_ID.search(line)):
        return ()
    if exact := by_id.get(match[1] + (match[2] or "")):
        return exact
    return [
        each for key, given in by_id.items() if key.startswith(f"{match[1]}[") for each in given
    ]
