"""Orders. LoadLeveler's programs only say that a request was sent, so the queue has to show it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scheduler.adapters.loadleveler import replies, states
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.llq import RosterEntry
from scheduler.adapters.shared.replies import did_not_finish, in_batches
from scheduler.model.commands import Command
from scheduler.model.controls import APPLIES_TO, Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable, Unsupported
from scheduler.model.states import State

PATIENCE_SECONDS = 5  # without any step following the order
NOTES = {
    Control.RELEASE: "Only an administrator can release a system hold.",
    Control.SUSPEND: "Only administrators can, and only where the site has turned preemption on.",
    Control.RESUME: "Only administrators can, and only for a step that one of them suspended.",
    Control.LOWER_PRIORITY: "To 0, which puts it behind your own other jobs only.",
}


class Rule(NamedTuple):
    words: tuple[str, ...]
    is_done: Callable[[RosterEntry], bool]


RULES = {
    Control.STOP: Rule(("llcancel",), lambda step: states.is_leaving(step.status)),
    Control.HOLD: Rule(("llhold",), lambda step: step.state is State.HELD),
    Control.RELEASE: Rule(("llhold", "-r"), lambda step: step.state is not State.HELD),
    Control.SUSPEND: Rule(("llpreempt", "-m", "su"), lambda step: step.state is State.SUSPENDED),
    Control.RESUME: Rule(("llpreempt", "-r"), lambda step: step.status in ("MP", "R")),
    Control.LOWER_PRIORITY: Rule(("llprio", "-p", "0"), lambda step: step.priority == 0),
}

_RIGHTS = re.compile(r"administrator|permission|not authori[sz]ed|not the owner", re.IGNORECASE)


def carry_out(client: Client, order: Order, given: Sequence[str]) -> Refusals:
    control = order.control
    if control not in RULES:
        raise Unsupported("LoadLeveler has no command for that.")
    rule = RULES[control]
    refused = {
        each: Refusal(f"“{each}” is not a LoadLeveler job id.")
        for each in given
        if not (read_id(each) or each.isdecimal())
    }
    steps = _steps_of(client, [each for each in given if each not in refused])
    chosen = {
        job_id: [step for step in own if _is_due(control, step)] for job_id, own in steps.items()
    }
    sent = list(dict.fromkeys(step for own in chosen.values() for step in own))
    complaints = _send(client, rule, sent)
    if control is Control.RELEASE:  # one release lifts one of the two holds
        complaints |= _send(client, rule, [step for step in sent if step.status == "HS"])
    after = _watch(client, control, [step.spelling for step in sent], complaints)

    unexplained = [step for step in after.values() if step.spelling not in complaints]
    asker = _asker(client) if any(_is_due(control, step) for step in unexplained) else ""
    for job_id, own in steps.items():
        now = [after[step.spelling] for step in chosen[job_id] if step.spelling in after]
        others = [step for step in own if step not in chosen[job_id]]
        if ignored := next((step for step in now if _is_due(control, step)), None):
            refused[job_id] = _refusal(control, ignored, complaints.get(ignored.spelling), asker)
        elif control is not Control.STOP and not any(map(rule.is_done, [*now, *others])):
            if left := now or others:
                refused[job_id] = Refusal(f"Step {left[0].id} is {left[0].state.value}.")
            else:
                refused[job_id] = Refusal(f"LoadLeveler no longer knows {job_id}.")
    return refused


def _is_due(control: Control, step: RosterEntry) -> bool:
    return step.state in APPLIES_TO[control] and not RULES[control].is_done(step)


def _steps_of(client: Client, given: Sequence[str]) -> dict[str, list[RosterEntry]]:
    if not given:
        return {}
    steps = defaultdict(list)
    for step in client.find(given).steps:
        steps[str(step.id)].append(step)
        steps[step.id.submission_id].append(step)
    return {each: steps[str(read_id(each))] for each in given}


def _send(client: Client, rule: Rule, steps: Sequence[RosterEntry]) -> dict[str, str]:
    """By step, what was said against it, or else against the command that named it."""
    complaints: dict[str, str] = {}
    for batch in in_batches([step.spelling for step in steps]):
        reply = client.ask(*rule.words, *batch)
        if reply.exit_code == 0 and not replies.has_errors(reply):
            continue
        words = reply.all_text or reply.complaint
        is_down = replies.NOT_CONNECTED.search(words) or replies.LOST_IN_TRANSIT.search(words)
        if is_down or did_not_finish(reply):
            raise Unreachable(reply.complaint)
        lines = {
            name: line for line in words.splitlines() for name in re.findall(r"[\w.-]*[0-9]", line)
        }
        named = {each: lines[each] for each in batch if each in lines}
        complaints |= named or dict.fromkeys(batch, reply.complaint)
    return complaints


def _watch(
    client: Client, control: Control, sent: Sequence[str], complaints: dict[str, str]
) -> dict[str, RosterEntry]:
    """The steps that are still in the queue, once they have had time to follow the order."""
    if not sent:
        return {}
    # A complaint that names no step may be about any one of several.
    hopeless = {each for each, words in complaints.items() if each in words or len(sent) == 1}
    fewest, seconds = len(sent), 0
    while True:
        steps = client.find(sent).steps
        awaited = sum(_is_due(control, step) for step in steps if step.spelling not in hopeless)
        if awaited < fewest:
            fewest, seconds = awaited, 0
        if not awaited or seconds == PATIENCE_SECONDS:
            return {step.spelling: step for step in steps}
        client.run(Command(("sleep", "1")))
        seconds += 1


def _asker(client: Client) -> str:
    return replies.checked_text(client.run(Command(("id", "-un")))).strip()


def _refusal(control: Control, step: RosterEntry, complaint: str | None, asker: str) -> Refusal:
    if control is Control.RELEASE and step.status in ("S", "HS"):
        return Refusal(complaint or f"Step {step.id} is in a system hold.", lacks_rights=True)
    if complaint:
        return Refusal(complaint, lacks_rights=bool(_RIGHTS.search(complaint)))
    return Refusal(
        f"LoadLeveler took the request, but has not carried it out on step {step.id}.",
        lacks_rights=step.owner not in ("", asker),
    )
