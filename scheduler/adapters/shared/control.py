"""The steps of an order that all schedulers share, driven by each one's table of rules.

An adapter's `control.py` takes an order through them in turn:

1. `ControlTable.rule_for` refuses a control that the scheduler lacks, and an unknown signal.
2. `read_ids` refuses each id that must not be passed to a program.
3. `Rule.select` chooses, by their states, the jobs to which the order applies.
4. `Rule.argv` spells the command for a batch of them.
5. The scheduler's `ErrorPatterns` tell a refusal from a missing answer.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Generic, Protocol, TypeVar

from scheduler.model.controls import APPLIES_TO, SIGNALS, Control, Order, Refusal
from scheduler.model.errors import Refused, Unsupported
from scheduler.model.states import State

# The states in which a control has nothing left to do, so that doing nothing is no refusal.
DONE_IN: Mapping[Control, Collection[State]] = {
    Control.HOLD: {State.HELD},
    Control.RELEASE: {State.QUEUED, State.BLOCKED, State.RUNNING, State.SUSPENDED},
    Control.SUSPEND: {State.SUSPENDED},
    Control.RESUME: {State.RUNNING},
}

# Each argument that names jobs to a program, with the ids of the order that it serves.
Operands = Mapping[str, Sequence[str]]


class HasState(Protocol):
    @property
    def state(self) -> object: ...


Job = TypeVar("Job", bound=HasState)
T = TypeVar("T")


@dataclass(frozen=True)
class Rule:
    """How one scheduler carries out one control."""

    # The program and its options. {signal} stands for the signal's name. The jobs follow as
    # further arguments, unless {ids} stands for a list of them with commas.
    command: tuple[str, ...]
    _: KW_ONLY
    # The states in which the order is sent, and those in which it is already done. They default
    # to `APPLIES_TO` and `DONE_IN`, and may be the scheduler's own words if its jobs' `state` is.
    applies_to: Collection[object] = ()
    done_in: Collection[object] = ()
    # What a user should know first, such as that most sites reserve the control for operators.
    note: str = ""

    def argv(self, operands: Sequence[str]) -> tuple[str, ...]:
        """Return the program and the arguments that apply the control to these jobs."""
        if any("{ids}" in word for word in self.command):
            return tuple(word.replace("{ids}", ",".join(operands)) for word in self.command)
        return (*self.command, *operands)

    def select(
        self,
        listed: Mapping[str, Sequence[Job]],
        explain: Callable[[str, Sequence[Job]], str],
        is_exempt: Callable[[Job], bool] = lambda job: False,
    ) -> tuple[dict[str, list[Job]], dict[str, Refusal]]:
        """Choose the jobs to send the order for, from the jobs that each id stands for.

        An id is refused, in the words of `explain`, if the order neither applies to any of its
        jobs nor is done for any. `is_exempt` spares a job for a reason that its state does not
        show.
        """
        chosen, refusals = {}, {}
        for job_id, jobs in listed.items():
            if due := [job for job in jobs if job.state in self.applies_to and not is_exempt(job)]:
                chosen[job_id] = due
            elif not any(job.state in self.done_in for job in jobs):
                refusals[job_id] = Refusal(explain(job_id, jobs))
        return chosen, refusals


R = TypeVar("R", bound=Rule)


@dataclass(frozen=True)
class ControlTable(Generic[R]):
    """The controls that one scheduler has, each with its rule."""

    rules: Mapping[Control, R]
    # The sentence for any other control, whose name replaces {control}.
    unsupported: str = "This scheduler cannot do that to a job."

    @property
    def offered(self) -> frozenset[Control]:
        return frozenset(self.rules)

    @property
    def notes(self) -> dict[Control, str]:
        return {control: rule.note for control, rule in self.rules.items() if rule.note}

    def rule_for(self, order: Order) -> R:
        """Return the order's rule, with the signal and the default states filled in."""
        if order.control not in self.rules:
            raise Unsupported(self.unsupported.format(control=order.control))
        if order.control is Control.SIGNAL and order.signal not in SIGNALS:
            raise Refused(f"“{order.signal}” is not a signal that can be sent.")
        rule = self.rules[order.control]
        return replace(
            rule,
            command=tuple(word.replace("{signal}", order.signal) for word in rule.command),
            applies_to=rule.applies_to or APPLIES_TO[order.control],
            done_in=rule.done_in or DONE_IN.get(order.control, ()),
        )


def read_ids(
    ids: Iterable[str], read: Callable[[str], T]
) -> tuple[dict[str, T], dict[str, Refusal]]:
    """Return what `read` makes of each id, and a refusal for each id that it rejects."""
    targets, refusals = {}, {}
    for job_id in ids:
        try:
            targets[job_id] = read(job_id)
        except (Refused, ValueError) as problem:
            refusals[job_id] = Refusal(str(problem))
    return targets, refusals


def group_operands(pairs: Iterable[tuple[str, str]]) -> Operands:
    """Group pairs of an argument and an id, so that no job is named to a program twice."""
    operands = defaultdict(list)
    for operand, job_id in pairs:
        operands[operand].append(job_id)
    return dict(operands)
