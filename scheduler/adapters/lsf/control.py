"""Orders: which jobs each is sent for, and what the answers mean.

LSF's programs act by a job's state. bstop holds a waiting job but suspends a running one, and
`bkill -s TERM` removes a waiting one. So all orders but a stop name only jobs in the right state.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from scheduler.adapters.lsf import bjobs, ids, replies
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.replies import NO_ANSWER
from scheduler.adapters.lsf.states import BEGUN, NOT_BEGUN
from scheduler.adapters.shared.replies import in_batches
from scheduler.model.commands import Reply
from scheduler.model.controls import SIGNALS, Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable, Unsupported
from scheduler.model.indices import Indices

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
NOTES = {
    Control.RELEASE: "A job that an administrator has held may need one to release it.",
    Control.SUSPEND: "It keeps its slots and its memory.",
    Control.RESUME: "A job that LSF has suspended by itself goes on only when LSF decides.",
    Control.SIGNAL: "It goes to all of the job's processes.",
    Control.LOWER_PRIORITY: "To 1, the lowest. Not every site lets users set priorities.",
    Control.REQUEUE: "The job is killed, and starts again from the beginning.",
}


class Rule(NamedTuple):
    program: str
    acts_on: Collection[str]
    leaves: Collection[str] = ()  # the states in which there is nothing left to do


_PENDING = NOT_BEGUN.keys() - {"PSUSP"}
_RUNNING = ("RUN", "UNKWN")
_SUSPENDED = ("USUSP", "SSUSP")
RULES = {
    Control.HOLD: Rule("bstop", _PENDING, ("PSUSP",)),
    Control.RELEASE: Rule("bresume", ("PSUSP",), (*_PENDING, *BEGUN)),
    Control.SUSPEND: Rule("bstop", _RUNNING, _SUSPENDED),
    Control.RESUME: Rule("bresume", ("USUSP",), _RUNNING),
    Control.SIGNAL: Rule("bkill", _RUNNING),
    Control.LOWER_PRIORITY: Rule("bmod", NOT_BEGUN),
    Control.REQUEUE: Rule("brequeue", (*_RUNNING, *_SUSPENDED)),
}

_ANSWER = re.compile(r"^Job <([^>]*)>.*", re.MULTILINE)
_ACCEPTED = re.compile(r"> *(is being|: Operation is in progress)")
_OVER = re.compile(r"already finished|job found|not found")
_RIGHTS = re.compile(r"permission denied|not authori[sz]ed|administrator", re.IGNORECASE)
_IN_WORDS = {
    **dict.fromkeys(NOT_BEGUN, "has not started"),
    **dict.fromkeys(BEGUN, "has already started"),
    **dict.fromkeys(("DONE", "EXIT"), "has already finished"),
    "USUSP": "is suspended",
    "SSUSP": "was suspended by LSF, which resumes it by itself",
}

# By submission, and then by index. Outside an array, and for a whole one, that is 0.
ByJob = Mapping[str, Mapping[int, str]]


def carry_out(client: Client, order: Order, given: Sequence[str]) -> Refusals:
    if order.control is not Control.STOP and order.control not in RULES:
        raise Unsupported("LSF has no error state to clear.")
    if order.control is Control.SIGNAL and order.signal not in SIGNALS:
        return dict.fromkeys(given, Refusal(f"“{order.signal}” is not a signal that can be sent."))
    valid = list(dict.fromkeys(filter(ids.is_valid, given)))
    invalid = {each: Refusal(ids.complaint(each)) for each in given if not ids.is_valid(each)}
    if order.control is not Control.STOP:
        return invalid | _by_state(client, order, valid)
    sent = [target for each in valid for target in ids.for_bkill(each)]
    return invalid | _refusals(valid, _send(client, ("bkill",), sent), may_be_over=set(valid))


def _by_state(client: Client, order: Order, given: Sequence[str]) -> dict[str, Refusal]:
    rule = RULES[order.control]
    states = _states(client, given)
    chosen = {each: found for each in given if (found := _in_states(each, states, rule.acts_on))}
    refused = {
        each: _out_of_reach(each, states)
        for each in given
        if each not in chosen and not _in_states(each, states, rule.leaves)
    }
    options = ("-s", order.signal) if order.control is Control.SIGNAL else ()
    complaints = _send(client, (rule.program, *options), _targets(chosen))
    several = {each for each, indices in chosen.items() if len(indices) > 1}
    refused |= _refusals(chosen, complaints, may_be_over=several)
    if order.control is Control.HOLD:
        held = {each: indices for each, indices in chosen.items() if each not in refused}
        refused |= _resume_late_starters(client, held)
    return refused


def _resume_late_starters(client: Client, held: Mapping[str, set[int]]) -> dict[str, Refusal]:
    """A job that started just before bstop reached it was suspended instead of held."""
    states = _states(client, held)
    started = {each: indices & _in_states(each, states, BEGUN) for each, indices in held.items()}
    _send(client, ("bresume",), _targets(started))
    return {
        each: Refusal(f"Job {each} started before it could be held.")
        for each, indices in held.items()
        if started[each] == indices
    }


def _states(client: Client, given: Iterable[str]) -> ByJob:
    states: dict[str, dict[int, str]] = defaultdict(dict)
    for batch in in_batches(list(dict.fromkeys(map(ids.submission_of, given)))):
        for entry in replies.entries(client.bjobs(FIELDS, batch)):
            if "ERROR" not in entry and ids.is_valid(job_id := bjobs.id_text(entry)):
                states[ids.submission_of(job_id)][ids.first_index(job_id)] = entry.get("STAT", "")
    return states


def _send(client: Client, words: Sequence[str], sent: Sequence[str]) -> list[tuple[str, str]]:
    complaints = []
    # An argument may have 50 ranges, and 500 such would be too long for one line.
    for batch in in_batches(sent, 500 if sum(map(len, sent)) < 100_000 else 100):
        if words[0] == "bmod":
            reply = client.ask_through(EACH_IN_TURN, *words, *batch)
        else:
            reply = client.ask(*words, *batch)
        complaints += _read_complaints(reply, batch)
    return complaints


def _in_states(job_id: str, states: ByJob, wanted: Collection[str]) -> set[int]:
    return {index for index, state in _part(job_id, states).items() if state in wanted}


def _targets(chosen: Mapping[str, Collection[int]]) -> list[str]:
    """Arguments that name each of the chosen tasks once, however the given ids overlap."""
    merged: dict[str, set[int]] = defaultdict(set)
    for job_id, indices in chosen.items():
        merged[ids.submission_of(job_id)].update(indices)
    return [
        target
        for number, indices in merged.items()
        if indices
        for target in ids.for_bkill(
            number if indices == {0} else f"{number}[{Indices.of(indices - {0})}]"
        )
    ]


def _out_of_reach(job_id: str, states: ByJob) -> Refusal:
    """For an id of which no task is in a state to which the order applies."""
    for state in _part(job_id, states).values():
        return Refusal(f"Job {job_id} {_IN_WORDS.get(state, f'is in the state {state}')}.")
    return Refusal(f"LSF no longer knows job {job_id}.")


def _read_complaints(reply: Reply, sent: Sequence[str]) -> list[tuple[str, str]]:
    """Ids, each with what was said against it. The exit code is not 0 if there is any."""
    text = reply.all_text
    answers = [(match[1], match[0].strip()) for match in _ANSWER.finditer(text)]
    complaints = [(job_id, line) for job_id, line in answers if not _ACCEPTED.search(line)]
    others = _ANSWER.sub("", text).strip()[-1000:] if reply.exit_code else ""
    said = "\n".join([others, *(line for _, line in complaints)])
    if reply.exit_code not in (0, 1, 255) or NO_ANSWER.search(said):
        raise Unreachable(reply.complaint)
    if reply.exit_code:
        answered = {ids.submission_of(job_id) for job_id, _ in answers}
        passed_over = [each for each in sent if ids.submission_of(each) not in answered]
        if passed_over and not others:
            raise Unreachable(f"LSF said nothing of job {passed_over[0]}.")
        complaints += [(each, others) for each in passed_over]
    return complaints


def _refusals(
    given: Iterable[str], complaints: Iterable[tuple[str, str]], may_be_over: Collection[str]
) -> dict[str, Refusal]:
    lines: dict[str, dict[int, str]] = defaultdict(dict)
    for job_id, line in complaints:
        if ids.is_valid(job_id):
            for index in ids.indices_of(job_id) or (0,):
                lines[ids.submission_of(job_id)][index] = line
    found = {}
    for job_id in given:
        said = [lines[ids.submission_of(job_id)].get(0, ""), *_part(job_id, lines).values()]
        for line in filter(None, said):
            if not (job_id in may_be_over and _OVER.search(line)):
                found[job_id] = Refusal(line, lacks_rights=bool(_RIGHTS.search(line)))
                break
    return found


def _part(job_id: str, known: ByJob) -> Mapping[int, str]:
    """What is known of the tasks that this id stands for."""
    tasks = known.get(ids.submission_of(job_id), {})
    indices = ids.indices_of(job_id)
    if indices is None:
        return tasks
    if len(indices) < len(tasks):
        return {index: tasks[index] for index in indices if index in tasks}
    return {index: tasks[index] for index in Indices.of(tasks).within(indices.ranges)}
