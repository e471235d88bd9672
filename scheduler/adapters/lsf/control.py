"""Sends orders to LSF, and reads what its programs say of each job.

LSF's programs act by a job's state. bstop holds a waiting job but suspends a running one, and
`bkill -s TERM` removes a waiting one. So all orders but a stop name only jobs in the right state.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from scheduler.adapters.lsf import ids, replies
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.ids import SYNTAX
from scheduler.adapters.lsf.listing import bjobs
from scheduler.adapters.lsf.replies import ERRORS
from scheduler.adapters.lsf.states import BEGUN, NOT_BEGUN
from scheduler.adapters.shared.control import ControlTable, Rule, read_ids
from scheduler.chunks import in_chunks
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable
from scheduler.model.indices import Indices

_PENDING = NOT_BEGUN.keys() - {"PSUSP"}
_RUNNING = ("RUN", "UNKWN")
_SUSPENDED = ("USUSP", "SSUSP")
TABLE = ControlTable(
    {
        Control.STOP: Rule(("bkill",)),
        Control.HOLD: Rule(("bstop",), applies_to=_PENDING, done_in=("PSUSP",)),
        Control.RELEASE: Rule(
            ("bresume",),
            applies_to=("PSUSP",),
            done_in=(*_PENDING, *BEGUN),
            note="A job that an administrator has held may need one to release it.",
        ),
        Control.SUSPEND: Rule(
            ("bstop",),
            applies_to=_RUNNING,
            done_in=_SUSPENDED,
            note="It keeps its slots and its memory.",
        ),
        Control.RESUME: Rule(
            ("bresume",),
            applies_to=("USUSP",),
            done_in=_RUNNING,
            note="A job that LSF has suspended by itself goes on only when LSF decides.",
        ),
        Control.SIGNAL: Rule(
            ("bkill", "-s", "{signal}"),
            applies_to=_RUNNING,
            note="It goes to all of the job's processes.",
        ),
        Control.LOWER_PRIORITY: Rule(
            ("bmod",),  # through EACH_IN_TURN, which has its options
            applies_to=NOT_BEGUN,
            note="To 1, the lowest. Not every site lets users set priorities.",
        ),
        Control.REQUEUE: Rule(
            ("brequeue",),
            applies_to=(*_RUNNING, *_SUSPENDED),
            note="The job is killed, and starts again from the beginning.",
        ),
    },
    unsupported="LSF has no error state to clear.",
)

FIELDS = ("jobid", "jobindex", "stat")
# bmod takes one job at a time, and does not always name it in its answer.
EACH_IN_TURN = r"""
for id; do
    words=$("$0" -sp 1 "$id" 2>&1)
    case $? in
    0) echo "Job <$id> is being changed" ;;
    126 | 127) echo "$words" >&2; exit 127 ;;
    *) echo "Job <$id>: ${words//$'\n'/ }" ;;
    esac
done
"""

_ANSWER = re.compile(r"^Job <([^>]*)>.*", re.MULTILINE)
_ACCEPTED = re.compile(r"> *(is being|: Operation is in progress)")
_STATES_IN_WORDS = {
    **dict.fromkeys(NOT_BEGUN, "has not started"),
    **dict.fromkeys(BEGUN, "has already started"),
    **dict.fromkeys(("DONE", "EXIT"), "has already finished"),
    "USUSP": "is suspended",
    "SSUSP": "was suspended by LSF, which resumes it by itself",
}

# Text by submission, and then by index. The index is 0 outside an array, and for a whole array.
ByJob = Mapping[str, Mapping[int, str]]


class _Task(NamedTuple):
    number: int  # its index, or 0 outside an array
    state: str


def apply_order(client: Client, order: Order, job_ids: Sequence[str]) -> Refusals:
    rule = TABLE.rule_for(order)
    arguments, refusals = read_ids(job_ids, ids.for_bkill)
    if order.control is Control.STOP:
        errors = _send(client, rule, [each for own in arguments.values() for each in own])
        return refusals | _refusals(arguments, errors, may_be_gone=arguments)

    chosen, passed_over = rule.select(_read_queue(client, arguments), _why_not)
    indices = {each: {task.number for task in tasks} for each, tasks in chosen.items()}
    errors = _send(client, rule, _operands(indices))
    several = {each for each in indices if len(indices[each]) > 1}
    refusals |= passed_over | _refusals(indices, errors, may_be_gone=several)
    if order.control is Control.HOLD:
        held = {each: indices[each] for each in indices if each not in refusals}
        refusals |= _resume_late_starters(client, held)
    return refusals


def _resume_late_starters(client: Client, held: Mapping[str, set[int]]) -> dict[str, Refusal]:
    """Resume the jobs that started just before bstop reached them, and so were suspended."""
    started = {
        each: held[each] & {task.number for task in tasks if task.state in BEGUN}
        for each, tasks in _read_queue(client, held).items()
    }
    _send(client, TABLE.rules[Control.RESUME], _operands(started))
    return {
        each: Refusal(f"Job {each} started before it could be held.")
        for each in held
        if started[each] == held[each]
    }


def _read_queue(client: Client, job_ids: Collection[str]) -> dict[str, list[_Task]]:
    """Return the listed tasks that each id stands for."""
    states: dict[str, dict[int, str]] = defaultdict(dict)
    for batch in in_chunks(list(dict.fromkeys(map(ids.submission_of, job_ids)))):
        for entry in replies.entries(client.bjobs(FIELDS, batch)):
            if "ERROR" not in entry and SYNTAX.is_valid(job_id := bjobs.id_text(entry)):
                states[ids.submission_of(job_id)][ids.first_index(job_id)] = entry.get("STAT", "")
    return {each: [_Task(*task) for task in _part(each, states).items()] for each in job_ids}


def _why_not(job_id: str, tasks: Sequence[_Task]) -> str:
    if not tasks:
        return f"LSF no longer knows job {job_id}."
    state = tasks[0].state
    return f"Job {job_id} {_STATES_IN_WORDS.get(state, f'is in the state {state}')}."


def _operands(indices: Mapping[str, Collection[int]]) -> list[str]:
    """Return arguments that name each of these tasks once, however the order's ids overlap."""
    merged: dict[str, set[int]] = defaultdict(set)
    for job_id, own in indices.items():
        merged[ids.submission_of(job_id)].update(own)
    return [
        operand
        for job, own in merged.items()
        if own
        for operand in ids.for_bkill(
            job if own == {0} else SYNTAX.of_tasks(job, Indices.of(own - {0}))
        )
    ]


def _send(client: Client, rule: Rule, operands: Sequence[str]) -> list[tuple[str, str]]:
    """Run the rule's command, and return each id that it objected to with the objection."""
    errors = []
    # An argument may have 50 ranges, and 500 such arguments would be too long for one line.
    for batch in in_chunks(operands, 500 if sum(map(len, operands)) < 100_000 else 100):
        argv = rule.argv(batch)
        reply = client.ask_through(EACH_IN_TURN, *argv) if argv[0] == "bmod" else client.ask(*argv)
        errors += _read_errors(reply, batch)
    return errors


def _read_errors(reply: Reply, operands: Sequence[str]) -> list[tuple[str, str]]:
    """Return ids, each with what was said against it. The exit code is not 0 if there is any."""
    text = reply.all_text
    answers = [(match[1], match[0].strip()) for match in _ANSWER.finditer(text)]
    errors = [(job_id, line) for job_id, line in answers if not _ACCEPTED.search(line)]
    general = _ANSWER.sub("", text).strip()[-1000:] if reply.exit_code else ""
    said = "\n".join([general, *(line for _, line in errors)])
    if reply.exit_code not in (0, 1, 255) or ERRORS.means_no_answer(said):
        raise Unreachable(reply.complaint)
    if reply.exit_code:
        answered = {ids.submission_of(job_id) for job_id, _ in answers}
        passed_over = [each for each in operands if ids.submission_of(each) not in answered]
        if passed_over and not general:
            raise Unreachable(f"LSF said nothing of job {passed_over[0]}.")
        errors += [(each, general) for each in passed_over]
    return errors


def _refusals(
    job_ids: Iterable[str], errors: Iterable[tuple[str, str]], may_be_gone: Collection[str]
) -> dict[str, Refusal]:
    """Refuse each id with the first error about it. For `may_be_gone`, an ended job is no error."""
    lines: dict[str, dict[int, str]] = defaultdict(dict)
    for job_id, line in errors:
        if SYNTAX.is_valid(job_id):
            target = SYNTAX.read(job_id)
            lines[target.job] |= dict.fromkeys(Indices(target.tasks) or (0,), line)
    refusals = {}
    for job_id in job_ids:
        said = [lines[ids.submission_of(job_id)].get(0, ""), *_part(job_id, lines).values()]
        for line in filter(None, said):
            if not (job_id in may_be_gone and ERRORS.job_gone.search(line)):
                refusals[job_id] = ERRORS.refusal(line)
                break
    return refusals


def _part(job_id: str, known: ByJob) -> Mapping[int, str]:
    """Return what is known of the tasks that this id stands for."""
    target = SYNTAX.read(job_id)
    tasks, indices = known.get(target.job, {}), Indices(target.tasks)
    if not indices:
        return tasks
    if len(indices) < len(tasks):
        return {index: tasks[index] for index in indices if index in tasks}
    return {index: tasks[index] for index in Indices.of(tasks).within(indices.ranges)}
