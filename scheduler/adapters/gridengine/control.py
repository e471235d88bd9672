"""Sends orders to Grid Engine, and reads what its programs say of each job.

The programs print a line for each job or task. Their exit codes tell little: `qmod -cj` exits with
1 when it succeeds, and `qmod -rj` with 0 when it refuses.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from scheduler.adapters.gridengine import ids, rerun
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qstat
from scheduler.adapters.gridengine.replies import ERRORS
from scheduler.adapters.shared.control import ControlTable, Rule, read_ids
from scheduler.adapters.shared.ids import Target
from scheduler.adapters.shared.replies import did_not_finish
from scheduler.chunks import in_chunks
from scheduler.model.controls import UNFINISHED_RERUN, Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable

LOWEST_PRIORITY = "-1023"
TABLE = ControlTable(
    {
        Control.STOP: Rule(("qdel",)),
        Control.HOLD: Rule(("qhold", "-h", "u")),
        Control.RELEASE: Rule(
            ("qrls", "-h", "u"), note="Only an operator can lift an operator's hold."
        ),
        Control.SUSPEND: Rule(
            ("qmod", "-sj"),
            note="A suspended job keeps its slots and memory, and its time limit runs on.",
        ),
        Control.RESUME: Rule(("qmod", "-usj")),
        Control.LOWER_PRIORITY: Rule(
            ("qalter", "-p", LOWEST_PRIORITY),
            note=f"To {LOWEST_PRIORITY}, for all tasks of an array. "
            "Only an operator can raise it again.",
        ),
        Control.REQUEUE: Rule(
            ("qmod", "-rj"),
            note="The job starts from the beginning, and from then on also reruns if its node "
            "fails. One submitted with -r n is refused.",
        ),
        Control.CLEAR_ERROR: Rule(
            ("qmod", "-cj"), note="Mend the cause first, or the job returns to its error state."
        ),
    },
    unsupported="Grid Engine has no command that sends a job a signal.",
)
FOR_WHOLE_ARRAYS = frozenset({Control.LOWER_PRIORITY})  # a task has no priority of its own
BATCH_SIZE = 2000  # the master saves a job once for each argument
MAX_LINES = 5

_SUBJECT = re.compile(r'\bjob(?:-array task)? "?([0-9]+)(?:\.([0-9]+))?', re.IGNORECASE)
_OF_JOB = re.compile(r"\bof job ([0-9]+)()")  # "job-array task 8 of job 2"
_DONE = re.compile(
    r"has (deleted|registered)|modified (hold|restart)|sets scheduling priority| - (un)?suspended"
    r"|is already|Pushed rescheduling|cleared error state|not in error state"
)
_WAITS = re.compile(r"in pending/hold state")
_IGNORES_PRIORITY = re.compile(r"^weight_priority +0(\.0*)?$", re.MULTILINE)

Targets = Mapping[str, Target]  # by the id as it was given


class Answer:
    """The lines that a program printed, by job and task. Task 0 stands for the whole job."""

    def __init__(self) -> None:
        self._lines: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.general: list[str] = []  # the lines that name no job
        self.has_failed = False

    def add(self, line: str) -> None:
        if match := _OF_JOB.search(line) or _SUBJECT.search(line):
            # qmod calls a waiting job task 1, even if it is no array.
            self._lines[match[1]][int(match[2] or 0)].append(line)
        else:
            self.general.append(line)

    def about(self, target: Target) -> list[str]:
        by_task = self._lines[target.job]
        if (task := target.only_task) is not None:
            return [*by_task[0], *by_task[task]]
        return [*chain(*(by_task[each] for each in by_task if not each or target.has(each)))]


def apply_order(client: Client, order: Order, job_ids: Sequence[str]) -> Refusals:
    control, rule = order.control, TABLE.rule_for(order)
    targets, refusals = read_ids(job_ids, ids.SYNTAX.read)
    if control is Control.LOWER_PRIORITY and _ignores_priority(client):
        ignored = Refusal("This cluster ignores a job's priority: its weight_priority is 0.")
        return refusals | dict.fromkeys(targets, ignored)
    if control in FOR_WHOLE_ARRAYS:
        targets = {each: Target(target.job) for each, target in targets.items()}
    if control is Control.RELEASE and targets:
        untrimmed = _untrimmed_reruns(client)
        refusals |= {each: UNFINISHED_RERUN for each, it in targets.items() if it.job in untrimmed}
        targets = {each: target for each, target in targets.items() if each not in refusals}
    if control is Control.REQUEUE:
        _make_rerunnable(client, targets.values())
    refusals |= _send(client, control, rule.command, targets)
    if accepted := {each: target for each, target in targets.items() if each not in refusals}:
        refusals |= _still_in_state(client, control, accepted)
    return refusals


def _ignores_priority(client: Client) -> bool:
    return bool(_IGNORES_PRIORITY.search(client.ask("qconf", "-ssconf").text))


def _untrimmed_reruns(client: Client) -> set[str]:
    """Return the jobs that have more held tasks than they were submitted to run again."""
    room: dict[str, int] = {}
    for entry in client.entries("*", "-xml", "-r", "-s", "hu"):
        if (size := rerun.marked_size(entry.awaited_names)) and (tasks := entry.key[1]):
            room[entry.job] = room.get(entry.job, size) - sum(
                map(len, ids.SYNTAX.read_tasks(tasks))
            )
    return {job for job, left in room.items() if left < 0}


def _make_rerunnable(client: Client, targets: Iterable[Target]) -> None:
    """Allow the jobs to be requeued, which queues forbid by default.

    If this fails, qmod later says why it cannot requeue them.
    """
    known = client.job_info({each.job for each in targets})
    undecided = [job for job, each in known.items() if each.leaves_reruns_to_queue]
    _run(client, ("qalter", "-r", "y"), undecided)


def _send(
    client: Client, control: Control, command: Sequence[str], targets: Targets
) -> dict[str, Refusal]:
    answer = _run(client, command, ids.as_arguments(targets.values()))
    if control is Control.STOP and not answer.has_failed:
        return {}
    refusals = {}
    unmentioned = {}
    for each, target in targets.items():
        if not (lines := answer.about(target)):
            unmentioned[each] = target
        elif objections := _objections(control, lines):
            refusals[each] = _refusal(objections)
    if answer.has_failed and answer.general:
        return refusals | dict.fromkeys(unmentioned, _refusal(answer.general))
    if control in (Control.HOLD, Control.RELEASE) and unmentioned:
        # qhold and qrls are as silent about an unchanged hold as about a task that has ended.
        listed = _among(unmentioned, client.entries("*", "-xml", "-s", "prs"))
        unmentioned = {each: unmentioned[each] for each in unmentioned.keys() - listed}
    return refusals | dict.fromkeys(unmentioned, Refusal("Grid Engine did nothing to this job."))


def _run(client: Client, command: Sequence[str], arguments: Sequence[str]) -> Answer:
    answer = Answer()
    for batch in in_chunks(arguments, BATCH_SIZE):
        reply = client.ask(*command, *batch)
        words = reply.all_text
        # qhold's and qrls's exit code is the number of their last error, so any code may occur.
        if (
            did_not_finish(reply)
            or ERRORS.means_no_answer(words)
            or (reply.exit_code and not words)
        ):
            raise Unreachable(reply.complaint)
        answer.has_failed |= reply.exit_code != 0
        for line in filter(None, map(str.strip, words.splitlines())):
            answer.add(line)
    return answer


def _objections(control: Control, lines: Sequence[str]) -> list[str]:
    """Return the lines that refuse the order.

    Tasks to which an order does not apply are no objection, if it was done to any other task.
    """
    if not all(map(_does_not_apply, lines)):
        return [line for line in lines if not (_DONE.search(line) or _does_not_apply(line))]
    has_no_error = control is Control.CLEAR_ERROR and any(map(_WAITS.search, lines))
    return [] if control is Control.STOP or has_no_error else list(lines)


def _does_not_apply(line: str) -> bool:
    return bool(ERRORS.job_gone.search(line) or _WAITS.search(line))


def _refusal(lines: Sequence[str]) -> Refusal:
    return ERRORS.refusal("\n".join(list(dict.fromkeys(lines))[:MAX_LINES]))


def _still_in_state(client: Client, control: Control, targets: Targets) -> dict[str, Refusal]:
    """Refuse the jobs that stay held, suspended or blocked for another reason.

    Each of these controls ends one reason for a state, and its program does not mention the others.
    """
    refusals: dict[str, Refusal] = {}
    if control is Control.RELEASE:
        for kind in ("o", "s"):
            held = _among(targets, client.entries("*", "-xml", "-s", f"h{kind}"))
            refusals |= _send(client, control, ("qrls", "-h", kind), held)
    elif control is Control.RESUME:
        for_queue = [e for e in client.entries("*", "-xml", "-s", "s") if {*e.letters} & {*"ST"}]
        refusal = Refusal("The job stays suspended because of its queue.", lacks_rights=True)
        refusals = dict.fromkeys(_among(targets, for_queue), refusal)
    elif control is Control.CLEAR_ERROR:
        dependent = _among(targets, client.entries("*", "-xml", "-s", "hj"))
        refusals = dict.fromkeys(dependent, Refusal("The job has no error, but waits for another."))
    return refusals


def _among(targets: Targets, entries: Iterable[qstat.Entry]) -> dict[str, Target]:
    """Return the targets that have any task among these entries."""
    tasks: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        tasks[entry.job].append(entry.key[1])
    return {
        each: target
        for each, target in targets.items()
        if any(ids.overlaps(target, listed) for listed in tasks[target.job])
    }
