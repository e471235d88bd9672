"""Orders for jobs: scancel and scontrol, and which job each of their complaints is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scheduler.adapters.shared.replies import in_batches, was_killed
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import replies, squeue
from scheduler.adapters.slurm.replies import Ask, Table
from scheduler.adapters.slurm.states import read_status
from scheduler.model.commands import Reply
from scheduler.model.controls import APPLIES_TO, SIGNALS, Control, Order, Refusal, Refusals
from scheduler.model.errors import Refused, Unreachable, Unsupported
from scheduler.model.states import State

LOW_NICE = 1_000_000_000  # more than sites' priority weights add up to
NOTES = {
    Control.SUSPEND: "Slurm reserves this for operators and the coordinators of an account.",
    Control.RESUME: "Slurm reserves this for operators and the coordinators of an account.",
    Control.SIGNAL: "It goes to the script and all that it has started.",
    Control.LOWER_PRIORITY: "The job goes behind all others, with a nice value of 1,000,000,000.",
    Control.REQUEUE: "The job starts from the beginning, after a pause of about two minutes.",
}
CONTROLS = frozenset(Control) - {Control.CLEAR_ERROR}

# Linux allows an argument 128 KiB.
ARGUMENT_BYTES = 100_000

# Slurm delivers it but answers “try again later”, which scancel does, ten times in 95 s.
_WOULD_REPEAT = Refusal(
    "Slurm would send the signal ten times while other tasks of this array wait. "
    "Send it once they have started, or stop them first."
)
_COLUMNS = ("JobArrayID", "State", "Reason", "Nice")
_VERBS = {
    Control.HOLD: "uhold",  # after a plain `hold` by an operator, the owner cannot release it
    Control.RELEASE: "release",
    Control.SUSPEND: "suspend",
    Control.RESUME: "resume",
    Control.REQUEUE: "requeue",
}
_NOTHING_LEFT_TO_DO = {
    Control.HOLD: {State.HELD},
    Control.RELEASE: set(State) - {State.HELD},
    Control.SUSPEND: {State.SUSPENDED},
    Control.RESUME: {State.RUNNING},
    Control.LOWER_PRIORITY: APPLIES_TO[Control.LOWER_PRIORITY],
}
# The parts of a heterogeneous job take these only together, through the first.
_THROUGH_THE_LEADER = (Control.SUSPEND, Control.RESUME, Control.REQUEUE, Control.SIGNAL)

_ID = r"(?P<id>[0-9][0-9_+,:%\[\]-]*)"
_COMPLAINTS = (
    re.compile(rf"Kill job error on job id {_ID}: (?P<words>.+)"),
    re.compile(rf"^{_ID}: (?P<words>.+)"),
    re.compile(rf"^(?P<words>.+) for job {_ID}$"),
)
_SUCCESS = re.compile(r"No error|Success")
_ALREADY_OVER = re.compile(r"Invalid job id specified|already completing or completed|finished")
_NO_RIGHTS = re.compile(r"permission denied|Invalid user id|not permitted", re.IGNORECASE)
_LATER_PART = re.compile(r"\+[1-9]")  # of a heterogeneous job

# For each argument, the ids that it serves, as they were given.
Targets = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class _Entry:
    native_state: str
    state: State
    is_lowered: bool


def carry_out(ask: Ask, order: Order, ids: Sequence[str]) -> Refusals:
    if order.control not in CONTROLS:
        raise Unsupported("Slurm has no error state to clear.")
    if order.control is Control.SIGNAL and order.signal not in SIGNALS:
        raise Refused(f"“{order.signal}” is not a signal that can be sent.")
    refusals = {}
    valid = {}
    for given in ids:
        try:
            valid[given] = list(job_ids.for_scancel(given))
        except Refused as problem:
            refusals[given] = Refusal(str(problem))
    if order.control is Control.STOP:
        return refusals | _stop(ask, valid)

    targets, passed_over = _choose(ask, order.control, list(valid))
    for batch in _in_arguments(targets):
        refusals |= _read(_send(ask, order, batch), {each: targets[each] for each in batch})
    return refusals | passed_over


def goes_to_the_leader(control: Control, job_id: str) -> bool:
    return "+" in job_id and control in _THROUGH_THE_LEADER


def _stop(ask: Ask, arguments: Mapping[str, Sequence[str]]) -> dict[str, Refusal]:
    targets = defaultdict(list)
    for given, names in arguments.items():
        for name in names:
            targets[name].append(given)
    # scancel works in parallel, and refuses a waiting job's part until its leader has gone.
    parts = list(filter(_LATER_PART.search, targets))
    others = [each for each in targets if not _LATER_PART.search(each)]
    refusals: dict[str, Refusal] = {}
    for batch in (*_in_arguments(others), *_in_arguments(parts)):
        reply = ask("scancel", *batch)
        refusals |= _read(reply, {each: targets[each] for each in batch}, _ALREADY_OVER)
    return refusals


def _choose(ask: Ask, control: Control, ids: Sequence[str]) -> tuple[Targets, dict[str, Refusal]]:
    """The jobs and tasks to which the order applies, and the ids that have none.

    Slurm itself would requeue an array's finished tasks, put a hold on its running ones, raise a
    priority that is lower still, and try for 95 s to signal a job that waits.
    """
    listed = _entries(ask, {job_ids.submission_of(each) for each in ids})
    with_waiting = {
        leader
        for leader, entries in listed.items()
        if any(entry.native_state == "PENDING" for entry in entries.values())
    }
    targets = defaultdict(list)
    refusals = {}
    for given in ids:
        entries = listed[job_ids.submission_of(given)]
        if given in entries and not given.isdecimal():
            meant = {given: entries[given]}
        else:
            meant = {
                part: entry for name, entry in entries.items() if (part := job_ids.cut(name, given))
            }
        due = [name for name, entry in meant.items() if _applies(control, entry)]
        if due and control is Control.SIGNAL and job_ids.submission_of(given) in with_waiting:
            refusals[given] = _WOULD_REPEAT
            continue
        for name in due:
            for argument in _arguments(control, name, given):
                targets[argument].append(given)
        states = {entry.state for entry in meant.values()}
        if not meant:
            refusals[given] = Refusal("Slurm does not list this job.")
        elif not due and states.isdisjoint(_NOTHING_LEFT_TO_DO.get(control, ())):
            found = ", ".join(sorted({entry.native_state for entry in meant.values()}))
            refusals[given] = Refusal(f"Slurm lists this job as {found}.")
    return targets, refusals


def _entries(ask: Ask, submission_ids: Iterable[str]) -> dict[str, dict[str, _Entry]]:
    listed: dict[str, dict[str, _Entry]] = defaultdict(dict)
    for batch in in_batches(sorted(submission_ids), squeue.BATCH_SIZE):
        table = Table(_COLUMNS)
        reply = ask("squeue", *squeue.arguments(table), f"--jobs={','.join(batch)}")
        if squeue.knows_no_such_job(reply):
            continue
        for row in table.rows(replies.checked_text(reply)):
            if len(row) != len(_COLUMNS):
                raise Unreachable(f"squeue's answer could not be read: {'|'.join(row)}")
            name, native_state, reason, nice = row
            state = read_status(native_state, reason, "", True).state
            is_lowered = nice.isdecimal() and int(nice) >= LOW_NICE
            entry = _Entry(native_state, state, is_lowered)
            listed[job_ids.submission_of(name)][name] = entry
    return listed


def _applies(control: Control, entry: _Entry) -> bool:
    if control is Control.LOWER_PRIORITY and entry.is_lowered:
        return False
    if control is Control.SIGNAL:  # not while its nodes boot, or once its script has ended
        return entry.native_state == "RUNNING"
    return entry.state in APPLIES_TO[control] and entry.native_state != "COMPLETING"


def _arguments(control: Control, name: str, given: str) -> Iterable[str]:
    leader = job_ids.submission_of(name)
    if goes_to_the_leader(control, name):
        return [leader]
    # A range that is sent in pieces falls apart into one record for each task.
    if len(spelt_out := job_ids.for_scontrol(name)) < ARGUMENT_BYTES:
        return [spelt_out]
    return [leader] if given == leader else job_ids.for_scancel(name)


def _in_arguments(targets: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for target in targets:
        if batch and size + len(target) >= ARGUMENT_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(target)
        size += len(target) + 1
    if batch:
        yield batch


def _send(ask: Ask, order: Order, targets: Sequence[str]) -> Reply:
    if order.control is Control.SIGNAL:
        return ask("scancel", "--full", f"--signal={order.signal}", *targets)
    if order.control is Control.LOWER_PRIORITY:
        return ask("scontrol", "update", f"JobId={','.join(targets)}", f"Nice={LOW_NICE}")
    return ask("scontrol", _VERBS[order.control], ",".join(targets))


def _read(
    reply: Reply, targets: Targets, harmless: re.Pattern[str] = _SUCCESS
) -> dict[str, Refusal]:
    """The exit code says little: scancel can fail with 0, and scontrol succeed with 1."""
    text = reply.error_text
    if replies.LOST_IN_TRANSIT.search(text) or replies.NOT_CONNECTED.search(text):
        raise Unreachable(reply.complaint)
    complaints = [
        match
        for line in text.splitlines()
        if (match := next(filter(None, (each.search(line) for each in _COMPLAINTS)), None))
    ]
    if was_killed(reply):
        raise Unreachable(reply.complaint)
    if not complaints and (reply.exit_code != 0 or replies.errors_in(reply)):
        if reply.exit_code not in (0, 1) or not (text.strip() or reply.text.strip()):
            raise Unreachable(reply.complaint)
        # A site's wrapper has said no.
        return {given: _refusal(reply.complaint) for ids in targets.values() for given in ids}

    refusals: dict[str, Refusal] = {}
    for complaint in complaints:
        # A range too long to spell out is sent as its whole array, with the tasks that are over.
        is_incidental = (
            complaint["id"] not in targets and job_ids.submission_of(complaint["id"]) in targets
        )
        if harmless.search(complaint["words"]) or (
            is_incidental and "finished" in complaint["words"]
        ):
            continue
        concerned = targets.get(complaint["id"]) or _concerned(complaint["id"], targets)
        if not concerned and not refusals:
            raise Unreachable(reply.complaint)
        refusals |= dict.fromkeys(concerned, _refusal(complaint["words"]))
    return refusals


def _concerned(named: str, targets: Targets) -> list[str]:
    """For a job that is named otherwise than it was sent: 7_2-5 of 7, or 9 for 8+1."""
    leader = job_ids.submission_of(named)
    return [
        given
        for target, ids in targets.items()
        if (target.startswith(leader) and job_ids.cut(named, target))
        or ("+" in target and str(sum(map(int, target.split("+")))) == named)
        for given in ids
    ]


def _refusal(words: str) -> Refusal:
    return Refusal(words, lacks_rights=bool(_NO_RIGHTS.search(words)))
