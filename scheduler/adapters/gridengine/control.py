"""Stopping, holding, suspending and the like.

The programs say a line for each job or task. Their exit codes tell little: `qmod -cj` exits with 1
when it succeeds, and `qmod -rj` with 0 when it refuses.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from scheduler.adapters.gridengine import ids, qstat, replies, rerun
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.ids import Target
from scheduler.adapters.shared.replies import did_not_finish, in_batches
from scheduler.model.controls import UNFINISHED_RERUN, Control, Refusal
from scheduler.model.errors import Refused, Unreachable, Unsupported

LOWEST_PRIORITY = "-1023"
COMMANDS = {
    Control.STOP: ("qdel",),
    Control.HOLD: ("qhold", "-h", "u"),
    Control.RELEASE: ("qrls", "-h", "u"),
    Control.SUSPEND: ("qmod", "-sj"),
    Control.RESUME: ("qmod", "-usj"),
    Control.LOWER_PRIORITY: ("qalter", "-p", LOWEST_PRIORITY),
    Control.REQUEUE: ("qmod", "-rj"),
    Control.CLEAR_ERROR: ("qmod", "-cj"),
}
NOTES = {
    Control.RELEASE: "Only an operator can lift an operator's hold.",
    Control.SUSPEND: "A suspended job keeps its slots and memory, and its time limit runs on.",
    Control.LOWER_PRIORITY: (
        f"To {LOWEST_PRIORITY}, for all tasks of an array. Only an operator can raise it again."
    ),
    Control.REQUEUE: (
        "The job starts from the beginning, and from then on also reruns if its node fails. "
        "One submitted with -r n is refused."
    ),
    Control.CLEAR_ERROR: "Mend the cause first, or the job returns to its error state.",
}
FOR_WHOLE_ARRAYS = frozenset({Control.LOWER_PRIORITY})  # a task has no priority of its own
BATCH_SIZE = 2000  # the master saves a job once for each argument
MOST_LINES = 5

_SUBJECT = re.compile(r'\bjob(?:-array task)? "?([0-9]+)(?:\.([0-9]+))?', re.IGNORECASE)
_OF_JOB = re.compile(r"\bof job ([0-9]+)()")  # "job-array task 8 of job 2"
_DONE = re.compile(
    r"has (deleted|registered)|modified (hold|restart)|sets scheduling priority| - (un)?suspended"
    r"|is already|Pushed rescheduling|cleared error state|not in error state"
)
_GONE = re.compile(r"does not exist|comprises no tasks|invalid queue or job")
_WAITS = re.compile(r"in pending/hold state")
_LACKS_RIGHTS = re.compile(r"privileges|no permission|must be (at least )?(owner|operator|manager)")
_IGNORES_PRIORITY = re.compile(r"^weight_priority +0(\.0*)?$", re.MULTILINE)

Targets = Mapping[str, Target]  # by the id as it was given


class Answer:
    """What a program said, by job and task. Task 0 stands for the whole job."""

    def __init__(self) -> None:
        self._lines: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.general: list[str] = []  # complaints that name no job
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


def carry_out(client: Client, control: Control, given: Sequence[str]) -> dict[str, Refusal]:
    if control not in COMMANDS:
        raise Unsupported("Grid Engine has no command that sends a job a signal.")
    refusals = {}
    targets = {}
    for each in given:
        try:
            targets[each] = ids.target(each)
        except Refused as problem:
            refusals[each] = Refusal(str(problem))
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
    refusals |= _send(client, control, COMMANDS[control], targets)
    if accepted := {each: target for each, target in targets.items() if each not in refusals}:
        refusals |= _still_kept(client, control, accepted)
    return refusals


def _ignores_priority(client: Client) -> bool:
    return bool(_IGNORES_PRIORITY.search(client.ask("qconf", "-ssconf").text))


def _untrimmed_reruns(client: Client) -> set[str]:
    """Return the jobs that have more held tasks than they were submitted to run again."""
    room: dict[str, int] = {}
    for entry in client.entries("*", "-xml", "-r", "-s", "hu"):
        if (size := rerun.marked_size(entry.awaited_names)) and (tasks := entry.key[1]):
            room[entry.job] = room.get(entry.job, size) - sum(map(len, ids.tasks(tasks)))
    return {job for job, left in room.items() if left < 0}


def _make_rerunnable(client: Client, targets: Iterable[Target]) -> None:
    """Queues let no job be requeued by default. If this fails, qmod says why it cannot go on."""
    known = client.job_info({each.job for each in targets})
    undecided = [job for job, each in known.items() if each.leaves_reruns_to_queue]
    _answer(client, ("qalter", "-r", "y"), undecided)


def _send(
    client: Client, control: Control, command: Sequence[str], targets: Targets
) -> dict[str, Refusal]:
    answer = _answer(client, command, ids.as_arguments(targets.values()))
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
        # These are as silent about a hold that needs no change as about a task that has ended.
        listed = _among(unmentioned, client.entries("*", "-xml", "-s", "prs"))
        unmentioned = {each: unmentioned[each] for each in unmentioned.keys() - listed}
    return refusals | dict.fromkeys(unmentioned, Refusal("Grid Engine did nothing to this job."))


def _answer(client: Client, command: Sequence[str], arguments: Sequence[str]) -> Answer:
    answer = Answer()
    for batch in in_batches(arguments, BATCH_SIZE):
        reply = client.ask(*command, *batch)
        words = reply.all_text
        # qhold's and qrls's exit code is the number of their last complaint.
        if (
            did_not_finish(reply)
            or replies.NO_MASTER.search(words)
            or (reply.exit_code and not words)
        ):
            raise Unreachable(reply.complaint)
        answer.has_failed |= reply.exit_code != 0
        for line in filter(None, map(str.strip, words.splitlines())):
            answer.add(line)
    return answer


def _objections(control: Control, lines: Sequence[str]) -> list[str]:
    """Tasks to which an order does not apply are no objection, if it was done to any other."""
    if not all(map(_is_beside_the_point, lines)):
        return [line for line in lines if not (_DONE.search(line) or _is_beside_the_point(line))]
    has_no_error = control is Control.CLEAR_ERROR and any(map(_WAITS.search, lines))
    return [] if control is Control.STOP or has_no_error else list(lines)


def _is_beside_the_point(line: str) -> bool:
    return bool(_GONE.search(line) or _WAITS.search(line))


def _refusal(lines: Sequence[str]) -> Refusal:
    words = "\n".join(list(dict.fromkeys(lines))[:MOST_LINES])
    return Refusal(words, lacks_rights=bool(_LACKS_RIGHTS.search(words)))


def _still_kept(client: Client, control: Control, targets: Targets) -> dict[str, Refusal]:
    """Each of these ends one reason for a state, and does not mention the others."""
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
    tasks: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        tasks[entry.job].append(entry.key[1])
    return {each: it for each, it in targets.items() if any(map(it.meets, tasks[it.job]))}
