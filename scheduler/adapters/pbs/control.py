"""The commands for each order on PBS, the jobs they are sent for, and what their replies say."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scheduler.adapters.pbs import states
from scheduler.adapters.pbs.ids import JobId, read_id, read_target, short_id
from scheduler.adapters.pbs.replies import ERRORS, Attributes
from scheduler.adapters.shared.control import ControlTable, Operands, Rule, group_operands
from scheduler.chunks import in_chunks
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Refusal
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.states import State

LOWEST_PRIORITY = "-1024"
TABLE = ControlTable(
    {
        Control.STOP: Rule(("qdel",)),
        Control.HOLD: Rule(("qhold", "-h", "u")),
        Control.RELEASE: Rule(
            ("qrls", "-h"),  # `commands_for` adds the kind of hold
            note="A hold that an operator or the server has set needs an operator.",
        ),
        Control.SUSPEND: Rule(("qsig", "-s", "suspend"), note="Only operators may suspend a job."),
        Control.RESUME: Rule(("qsig", "-s", "resume"), note="Only operators may resume a job."),
        Control.SIGNAL: Rule(
            ("qsig", "-s", "SIG{signal}"),
            note="USR1, USR2 and HUP need SSH to the job's node, and end a job that is not yours.",
        ),
        Control.LOWER_PRIORITY: Rule(
            ("qalter", "-p", LOWEST_PRIORITY),
            note=f"Sets it to {LOWEST_PRIORITY}, which counts only where the site sorts by it.",
        ),
        Control.REQUEUE: Rule(
            ("qrerun",),
            note="Usually only operators may. The job starts again from the beginning.",
        ),
    }
)

GONE = Refusal("The job is no longer in the queue.")
UNKNOWN_JOB = 153  # an exit code
# The exit codes when a site's wrapper rejects the command, or this version lacks an option.
REJECTED_WHOLE = (1, 2)

_NOTHING_TO_DO = {
    "qdel": ERRORS.job_gone,
    "qrls": re.compile(r"slot limit in effect"),  # Torque's words for a job without that hold
}
_LAST_ID = re.compile(r"\s([0-9]+)(\[[0-9,:-]*\]|-[0-9]+)?(?:[.@]\S*)?\s*$")


class Target(NamedTuple):
    """The job, whole array or tasks that an order is for."""

    job: JobId
    tasks: tuple[range, ...]

    def covers(self, other: JobId) -> bool:
        if other.number != self.job.number:
            return False
        if self.tasks:
            return other.task_index is not None and any(other.task_index in t for t in self.tasks)
        return self.job.task_index in (None, other.task_index)


class Listed(NamedTuple):
    """A job as qstat lists it."""

    id: JobId
    record: JobRecord
    attributes: Attributes

    @property
    def state(self) -> State:
        return self.record.state


Queue = Mapping[str, Sequence[Listed]]  # by job number
Chosen = Mapping[str, Sequence[Listed]]  # by the id that was given


@dataclass(frozen=True)
class Call:
    """One run of a program, for a batch of jobs."""

    program: str
    options: tuple[str, ...]
    operands: Operands
    is_one_at_a_time: bool = False  # the program has no options, and is run for each operand

    @property
    def given(self) -> list[str]:
        """Return the ids of the order that this call serves."""
        return [each for ids in self.operands.values() for each in ids]


def calls_of(command: Sequence[str], operands: Operands) -> list[Call]:
    return [
        Call(command[0], tuple(command[1:]), {each: operands[each] for each in batch})
        for batch in in_chunks(list(operands))
    ]


def one_by_one(command: Sequence[str], chosen: Chosen) -> list[Call]:
    """Return calls that name each of the chosen jobs and tasks by its own id."""
    pairs = ((job.record.id, given) for given, listed in chosen.items() for job in listed)
    return calls_of(command, group_operands(pairs))


def target_of(job_id: str) -> Target:
    return Target(*read_target(job_id))


def by_submission(records: Iterable[tuple[JobRecord, Attributes]]) -> Queue:
    """Group the jobs by number, leaving out an array's own entry where its tasks are listed."""
    groups = defaultdict(list)
    for record, attributes in records:
        job = read_id(record.id)
        groups[job.number].append(Listed(job, record, attributes))
    return {
        number: [each for each in group if each.id.task_index is not None] or group
        for number, group in groups.items()
    }


def jobs_meant(targets: Mapping[str, Target], queue: Queue) -> Chosen:
    """Return the listed jobs that each id stands for."""
    tasks = {(n, each.id.task_index): [each] for n, group in queue.items() for each in group}
    return {
        given: [each for each in queue.get(target.job.number, ()) if target.covers(each.id)]
        if target.job.task_index is None
        else tasks.get((target.job.number, target.job.task_index), [])
        for given, target in targets.items()
    }


def why_not(job_id: str, listed: Sequence[Listed]) -> str:
    """Say why an order applies to none of the jobs that an id stands for.

    PBS would not say so: both kinds accept a hold on a running job, and Torque is silent about
    an unknown one.
    """
    if unfinished := sorted(job.state for job in listed if not job.state.is_final):
        return f"That cannot be done to a job that is {unfinished[0]}."
    return GONE.words


def commands_for(control: Control, rule: Rule, job: Listed) -> list[tuple[str, ...]]:
    if control is not Control.RELEASE:
        return [rule.command]
    # Holds are released one by one, so that the user's own goes even if an operator's has to stay.
    return [(*rule.command, hold) for hold in states.holds(job.attributes) or "u"]


def forbidden(words: str) -> dict[str, Refusal]:
    """Return a refusal for each job, by number, that qstat would not show to this user."""
    lines = (line for line in words.splitlines() if ERRORS.lacks_rights.search(line))
    return {match[1]: ERRORS.refusal(line) for line in lines if (match := _LAST_ID.search(line))}


def read_refusals(call: Call, reply: Reply) -> dict[str, Refusal]:
    """Match each error line to a job by the id at its end.

    The exit code tells of one job at most.
    """
    errors = [line for line in reply.error_text.splitlines() if line.startswith(f"{call.program}:")]
    if reply.exit_code == 0 and not errors:
        return {}
    if ERRORS.means_no_answer(reply.complaint):
        raise Unreachable(reply.complaint)
    if not errors:
        if reply.exit_code == UNKNOWN_JOB and call.program != "qdel":
            # Torque's exit code is about the last id.
            return dict.fromkeys([*call.operands.values()][-1], GONE)
        if reply.exit_code not in REJECTED_WHOLE:
            raise Unreachable(reply.complaint)
        return dict.fromkeys(call.given, ERRORS.refusal(reply.complaint))
    harmless = _NOTHING_TO_DO.get(call.program)
    by_id = {short_id(operand): given for operand, given in call.operands.items()}
    refusals: dict[str, Refusal] = {}
    for line in errors:
        if harmless and harmless.search(line):
            continue
        concerned = _concerned(line, by_id)
        if not concerned and len(by_id) > 1 and reply.exit_code not in REJECTED_WHOLE:
            raise Unreachable(line)
        refusals |= dict.fromkeys(concerned or call.given, ERRORS.refusal(" ".join(line.split())))
    return refusals


def _concerned(line: str, by_id: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """Return the ids that an error is about. It may name a task where its array was sent."""
    if not (match := _LAST_ID.search(line)):
        return ()
    if exact := by_id.get(match[1] + (match[2] or "")):
        return exact
    return [
        each for key, given in by_id.items() if key.startswith(f"{match[1]}[") for each in given
    ]
