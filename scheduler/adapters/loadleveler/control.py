"""Sends orders to LoadLeveler, and watches the queue until the steps have followed them.

LoadLeveler's programs only say that a request was sent, and not what came of it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scheduler.adapters.loadleveler import replies, states
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import SYNTAX, read_id
from scheduler.adapters.loadleveler.listing.llq import StepSummary
from scheduler.adapters.loadleveler.replies import ERRORS
from scheduler.adapters.shared.control import ControlTable, Rule, read_ids
from scheduler.adapters.shared.replies import did_not_finish
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable
from scheduler.model.states import State

PATIENCE_SECONDS = 5  # how long to go on watching while no step follows the order


@dataclass(frozen=True)
class StepRule(Rule):
    """A rule that can also see in the queue whether a step has followed the order."""

    is_done: Callable[[StepSummary], bool]

    def is_due(self, step: StepSummary) -> bool:
        return step.state in self.applies_to and not self.is_done(step)


TABLE = ControlTable(
    {
        Control.STOP: StepRule(("llcancel",), lambda step: states.is_leaving(step.status)),
        Control.HOLD: StepRule(("llhold",), lambda step: step.state is State.HELD),
        Control.RELEASE: StepRule(
            ("llhold", "-r"),
            lambda step: step.state is not State.HELD,
            note="Only an administrator can release a system hold.",
        ),
        Control.SUSPEND: StepRule(
            ("llpreempt", "-m", "su"),
            lambda step: step.state is State.SUSPENDED,
            note="Only administrators can, and only where the site has turned preemption on.",
        ),
        Control.RESUME: StepRule(
            ("llpreempt", "-r"),
            lambda step: step.status in ("MP", "R"),
            note="Only administrators can, and only for a step that one of them suspended.",
        ),
        Control.LOWER_PRIORITY: StepRule(
            ("llprio", "-p", "0"),
            lambda step: step.priority == 0,
            note="To 0, which puts it behind your own other jobs only.",
        ),
    },
    unsupported="LoadLeveler has no command for that.",
)


def apply_order(client: Client, order: Order, job_ids: Sequence[str]) -> Refusals:
    control, rule = order.control, TABLE.rule_for(order)
    # A bare number is no mistake, but it matches no step and so is never sent.
    valid, refusals = read_ids(job_ids, lambda each: each.isdecimal() or SYNTAX.read(each))
    steps = _steps_of(client, list(valid))
    chosen = {job_id: list(filter(rule.is_due, own)) for job_id, own in steps.items()}
    sent = list(dict.fromkeys(step for own in chosen.values() for step in own))
    errors = _send(client, rule, sent)
    if control is Control.RELEASE:  # one release lifts only one of the two holds
        errors |= _send(client, rule, [step for step in sent if step.status == "HS"])
    after = _watch(client, rule, [step.native_id for step in sent], errors)

    unexplained = [step for step in after.values() if step.native_id not in errors]
    user = _current_user(client) if any(map(rule.is_due, unexplained)) else ""
    for job_id, own in steps.items():
        now = [after[step.native_id] for step in chosen[job_id] if step.native_id in after]
        others = [step for step in own if step not in chosen[job_id]]
        if ignored := next(filter(rule.is_due, now), None):
            refusals[job_id] = _refusal(control, ignored, errors.get(ignored.native_id), user)
        elif control is not Control.STOP and not any(map(rule.is_done, [*now, *others])):
            if left := now or others:
                refusals[job_id] = Refusal(f"Step {left[0].id} is {left[0].state.value}.")
            else:
                refusals[job_id] = Refusal(f"LoadLeveler no longer knows {job_id}.")
    return refusals


def _steps_of(client: Client, given: Sequence[str]) -> dict[str, list[StepSummary]]:
    if not given:
        return {}
    steps = defaultdict(list)
    for step in client.find(given).steps:
        steps[str(step.id)].append(step)
        steps[step.id.submission_id].append(step)
    return {each: steps[str(read_id(each))] for each in given}


def _send(client: Client, rule: Rule, steps: Sequence[StepSummary]) -> dict[str, str]:
    """Run the rule's command, and return for each step the error about it or about its batch."""
    errors: dict[str, str] = {}
    for batch in in_chunks([step.native_id for step in steps]):
        reply = client.ask(*rule.argv(batch))
        if reply.exit_code == 0 and not replies.has_errors(reply):
            continue
        words = reply.all_text or reply.complaint
        if ERRORS.means_no_answer(words) or did_not_finish(reply):
            raise Unreachable(reply.complaint)
        lines = {
            name: line for line in words.splitlines() for name in re.findall(r"[\w.-]*[0-9]", line)
        }
        named = {each: lines[each] for each in batch if each in lines}
        errors |= named or dict.fromkeys(batch, reply.complaint)
    return errors


def _watch(
    client: Client, rule: StepRule, sent: Sequence[str], errors: dict[str, str]
) -> dict[str, StepSummary]:
    """Return the steps that are still in the queue, once they have had time to follow the order."""
    if not sent:
        return {}
    # An error that names no step may be about any one of several.
    hopeless = {each for each, words in errors.items() if each in words or len(sent) == 1}
    fewest, seconds = len(sent), 0
    while True:
        steps = client.find(sent).steps
        awaited = sum(rule.is_due(step) for step in steps if step.native_id not in hopeless)
        if awaited < fewest:
            fewest, seconds = awaited, 0
        if not awaited or seconds == PATIENCE_SECONDS:
            return {step.native_id: step for step in steps}
        client.run(Command(("sleep", "1")))
        seconds += 1


def _current_user(client: Client) -> str:
    return replies.checked_text(client.run(Command(("id", "-un")))).strip()


def _refusal(control: Control, step: StepSummary, error: str | None, user: str) -> Refusal:
    if control is Control.RELEASE and step.status in ("S", "HS"):
        return Refusal(error or f"Step {step.id} is in a system hold.", lacks_rights=True)
    if error:
        return ERRORS.refusal(error)
    return Refusal(
        f"LoadLeveler took the request, but has not carried it out on step {step.id}.",
        lacks_rights=step.owner not in ("", user),
    )
