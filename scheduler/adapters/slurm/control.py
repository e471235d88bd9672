"""Sends orders with scancel and scontrol, and finds the job that each of their errors is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from scheduler.adapters.shared.control import ControlTable, Operands, Rule, group_operands, read_ids
from scheduler.adapters.shared.replies import was_killed
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import replies
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import ERRORS, Ask, Table
from scheduler.adapters.slurm.states import read_status
from scheduler.chunks import in_chunks
from scheduler.model.commands import Reply
from scheduler.model.controls import APPLIES_TO, Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable
from scheduler.model.states import State

LOW_NICE = 1_000_000_000  # more than sites' priority weights add up to
ARGUMENT_BYTES = 100_000  # Linux allows an argument 128 KiB

STOP_DISABLES_ENTRY = (
    "Stopping a job from scrontab also disables its entry there, so that it never runs again. "
    "To enable the entry, remove its #DISABLED mark with scrontab -e."
)
_FOR_OPERATORS = "Slurm reserves this for operators and the coordinators of an account."
TABLE = ControlTable(
    {
        Control.STOP: Rule(("scancel",)),
        # After a plain `hold` by an operator, the owner could not release the job.
        Control.HOLD: Rule(("scontrol", "uhold", "{ids}")),
        Control.RELEASE: Rule(("scontrol", "release", "{ids}"), done_in=set(State) - {State.HELD}),
        Control.SUSPEND: Rule(("scontrol", "suspend", "{ids}"), note=_FOR_OPERATORS),
        Control.RESUME: Rule(("scontrol", "resume", "{ids}"), note=_FOR_OPERATORS),
        Control.SIGNAL: Rule(
            ("scancel", "--full", "--signal={signal}"),
            note="It goes to the script and all that it has started.",
        ),
        Control.LOWER_PRIORITY: Rule(
            ("scontrol", "update", "JobId={ids}", f"Nice={LOW_NICE}"),
            done_in=APPLIES_TO[Control.LOWER_PRIORITY],
            note="The job goes behind all others, with a nice value of 1,000,000,000.",
        ),
        Control.REQUEUE: Rule(
            ("scontrol", "requeue", "{ids}"),
            note="The job starts from the beginning, after a pause of about two minutes.",
        ),
    },
    unsupported="Slurm has no error state to clear.",
)

# Slurm delivers such a signal but answers “try again later”, which scancel does ten times in 95 s.
_WOULD_REPEAT = Refusal(
    "Slurm would send the signal ten times while other tasks of this array wait. "
    "Send it once they have started, or stop them first."
)
_COLUMNS = ("JobArrayID", "State", "Reason", "Nice")
# The components of a heterogeneous job take these controls only together, through the first one.
_THROUGH_THE_LEADER = (Control.SUSPEND, Control.RESUME, Control.REQUEUE, Control.SIGNAL)
_LATER_COMPONENT = re.compile(r"\+[1-9]")

_ID = r"(?P<id>[0-9][0-9_+,:%\[\]-]*)"
_JOB_ERRORS = (
    re.compile(rf"Kill job error on job id {_ID}: (?P<words>.+)"),
    re.compile(rf"^{_ID}: (?P<words>.+)"),
    re.compile(rf"^(?P<words>.+) for job {_ID}$"),
)
_SUCCESS = re.compile(r"No error|Success")


@dataclass(frozen=True)
class _Entry:
    id: str
    native_state: str
    state: State
    is_lowered: bool


def apply_order(ask: Ask, order: Order, ids: Sequence[str]) -> Refusals:
    rule = TABLE.rule_for(order)
    arguments, refusals = read_ids(ids, job_ids.for_scancel)
    if order.control is Control.STOP:
        return refusals | _stop(ask, rule, arguments)
    operands, passed_over = _choose(ask, order.control, rule, list(arguments))
    return refusals | _send(ask, rule, operands, _SUCCESS) | passed_over


def goes_to_the_leader(control: Control, job_id: str) -> bool:
    """Tell whether the control would reach all components of this heterogeneous job."""
    return "+" in job_id and control in _THROUGH_THE_LEADER


def _stop(ask: Ask, rule: Rule, arguments: Mapping[str, Sequence[str]]) -> dict[str, Refusal]:
    operands = group_operands((name, given) for given, names in arguments.items() for name in names)
    # scancel works in parallel, and refuses a waiting job's component until its leader has gone.
    later = {name: ids for name, ids in operands.items() if _LATER_COMPONENT.search(name)}
    first = {name: ids for name, ids in operands.items() if name not in later}
    return _send(ask, rule, first, ERRORS.job_gone) | _send(ask, rule, later, ERRORS.job_gone)


def _choose(
    ask: Ask, control: Control, rule: Rule, ids: Sequence[str]
) -> tuple[Operands, dict[str, Refusal]]:
    """Return the jobs and tasks to which the order applies, and refuse the ids that have none.

    Slurm itself would requeue an array's finished tasks, put a hold on its running ones, raise a
    priority that is lower still, and try for 95 s to signal a job that waits.
    """
    queue = _read_queue(ask, {job_ids.submission_of(each) for each in ids})
    listed = {each: _entries_of(each, queue[job_ids.submission_of(each)]) for each in ids}
    chosen, refusals = rule.select(listed, _why_not, partial(_is_exempt, control))
    if control is Control.SIGNAL:
        with_waiting = {
            leader
            for leader, entries in queue.items()
            if any(entry.native_state == "PENDING" for entry in entries.values())
        }
        repeating = [each for each in chosen if job_ids.submission_of(each) in with_waiting]
        refusals |= dict.fromkeys(repeating, _WOULD_REPEAT)
    operands = group_operands(
        (argument, given)
        for given, entries in chosen.items()
        if given not in refusals
        for entry in entries
        for argument in _arguments(control, entry.id, given)
    )
    return operands, refusals


def _read_queue(ask: Ask, submission_ids: Iterable[str]) -> dict[str, dict[str, _Entry]]:
    """Return what squeue lists of these submissions, by submission and then by id."""
    queue: dict[str, dict[str, _Entry]] = defaultdict(dict)
    for batch in in_chunks(sorted(submission_ids), squeue.BATCH_SIZE):
        table = Table(_COLUMNS)
        reply = ask("squeue", *squeue.arguments(table), f"--jobs={','.join(batch)}")
        if squeue.knows_no_such_job(reply):
            continue
        for row in table.rows(reply):
            if len(row) != len(_COLUMNS):
                raise Unreachable(f"squeue's answer could not be read: {'|'.join(row)}")
            name, native_state, reason, nice = row
            state = read_status(native_state, reason, "", True).state
            is_lowered = nice.isdecimal() and int(nice) >= LOW_NICE
            queue[job_ids.submission_of(name)][name] = _Entry(name, native_state, state, is_lowered)
    return queue


def _entries_of(job_id: str, submission: Mapping[str, _Entry]) -> list[_Entry]:
    """Return the entries that the id stands for, with each range cut down to the id's tasks."""
    if job_id in submission and not job_id.isdecimal():
        return [submission[job_id]]
    parts = {job_ids.intersection(name, job_id): entry for name, entry in submission.items()}
    return [replace(entry, id=part) for part, entry in parts.items() if part]


def _is_exempt(control: Control, entry: _Entry) -> bool:
    if control is Control.SIGNAL:  # a job takes none while its nodes boot, or after its script
        return entry.native_state != "RUNNING"
    is_low_enough = control is Control.LOWER_PRIORITY and entry.is_lowered
    return is_low_enough or entry.native_state == "COMPLETING"


def _why_not(job_id: str, entries: Sequence[_Entry]) -> str:
    states = ", ".join(sorted({entry.native_state for entry in entries}))
    return f"Slurm lists this job as {states}." if entries else "Slurm does not list this job."


def _arguments(control: Control, name: str, given: str) -> Iterable[str]:
    leader = job_ids.submission_of(name)
    if goes_to_the_leader(control, name):
        return [leader]
    # A range that is sent in pieces falls apart into one record for each task.
    if len(spelt_out := job_ids.for_scontrol(name)) < ARGUMENT_BYTES:
        return [spelt_out]
    return [leader] if given == leader else job_ids.for_scancel(name)


def _send(
    ask: Ask, rule: Rule, operands: Operands, harmless: re.Pattern[str]
) -> dict[str, Refusal]:
    refusals: dict[str, Refusal] = {}
    for batch in _batches(operands):
        reply = ask(*rule.argv(batch))
        refusals |= _read_refusals(reply, {each: operands[each] for each in batch}, harmless)
    return refusals


def _batches(operands: Iterable[str]) -> Iterator[list[str]]:
    """Split the operands into batches that each fit into one argument."""
    batch: list[str] = []
    size = 0
    for operand in operands:
        if batch and size + len(operand) >= ARGUMENT_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(operand)
        size += len(operand) + 1
    if batch:
        yield batch


def _read_refusals(
    reply: Reply, operands: Operands, harmless: re.Pattern[str]
) -> dict[str, Refusal]:
    """Read the error lines, since scancel can fail with exit code 0 and scontrol succeed with 1."""
    text = reply.error_text
    if ERRORS.means_no_answer(text) or was_killed(reply):
        raise Unreachable(reply.complaint)
    errors = [
        match
        for line in text.splitlines()
        if (match := next(filter(None, (each.search(line) for each in _JOB_ERRORS)), None))
    ]
    if not errors and (reply.exit_code != 0 or replies.errors_in(reply)):
        if reply.exit_code not in (0, 1) or not reply.all_text:
            raise Unreachable(reply.complaint)
        # A site's wrapper has refused the whole command.
        refusal = ERRORS.refusal(reply.complaint)
        return {given: refusal for ids in operands.values() for given in ids}

    refusals: dict[str, Refusal] = {}
    for error in errors:
        named, words = error["id"], error["words"]
        # A range too long to spell out is sent as its whole array, with the tasks that are over.
        is_incidental = named not in operands and job_ids.submission_of(named) in operands
        if harmless.search(words) or (is_incidental and "finished" in words):
            continue
        concerned = operands.get(named) or _concerned(named, operands)
        if not concerned and not refusals:
            raise Unreachable(reply.complaint)
        refusals |= dict.fromkeys(concerned, ERRORS.refusal(words))
    return refusals


def _concerned(named: str, operands: Operands) -> list[str]:
    """Return the ids behind a job that Slurm has renamed, such as 7_2-5 for 7, or 9 for 8+1."""
    leader = job_ids.submission_of(named)
    return [
        given
        for operand, ids in operands.items()
        if (operand.startswith(leader) and job_ids.intersection(named, operand))
        or ("+" in operand and str(sum(map(int, operand.split("+")))) == named)
        for given in ids
    ]
