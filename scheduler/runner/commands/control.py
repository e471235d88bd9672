"""Applies controls, directly to waiting jobs and through their supervisors to running ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from scheduler.model.controls import APPLIES_TO, SIGNALS, Control, Order
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.states import State
from scheduler.runner.model.ids import Selection, parse_id, tasks_of
from scheduler.runner.model.jobs import Entry, Status
from scheduler.runner.scheduling.dispatch import close_lost_jobs
from scheduler.runner.storage.job_files import Instruction, PrivateDirectory
from scheduler.runner.storage.store import Store

# In these states a control has nothing left to do, and so it is not refused.
ALREADY_DONE = {
    Control.HOLD: {State.HELD},
    Control.RELEASE: APPLIES_TO[Control.STOP],
    Control.SUSPEND: {State.SUSPENDED},
    Control.RESUME: {State.RUNNING},
}


def apply_order(store: Store, order: Order, ids: Sequence[str]) -> dict[str, str]:
    """Apply the order to these jobs or tasks, and return the reason for each refused id."""
    if order.control is Control.SIGNAL and order.signal not in SIGNALS:
        raise Refused(f"{order.signal!r} is not one of the signals {', '.join(SIGNALS)}.")
    refusals = {}
    by_job: dict[int, dict[str, Selection]] = defaultdict(dict)
    for text in ids:
        try:
            selection = parse_id(text)
            by_job[selection.job_id][text] = selection
        except ValueError as error:
            refusals[text] = str(error)
    with store.transaction():
        close_lost_jobs(store)  # A job that has lost its supervisor could not act on the order.
        for job_id, selections in by_job.items():
            entries = store.live_entries_of(job_id)
            if order.control is not Control.STOP:
                refusals |= _refusals(order.control, entries, selections)
            if accepted := [each for text, each in selections.items() if text not in refusals]:
                _apply_to_job(store, order, entries, accepted)
                _rejoin_ranges(store, job_id)
    return refusals


def _refusals(
    control: Control, entries: list[Entry], selections: Mapping[str, Selection]
) -> dict[str, str]:
    tasks = [(entry.state, tasks_of(entry)) for entry in entries]
    refusals = {}
    for text, selection in selections.items():
        states = {state for state, own in tasks if selection.overlaps(own)}
        if not states:
            refusals[text] = f"Job {text} is not in the queue. It may have ended."
        elif states.isdisjoint({*APPLIES_TO[control], *ALREADY_DONE.get(control, ())}):
            is_for_waiting = State.QUEUED in APPLIES_TO[control]
            refusals[text] = f"Job {text} {'has started' if is_for_waiting else 'is not running'}."
        elif control is Control.REQUEUE and not entries[0].job.may_requeue:
            refusals[text] = f"Job {text} was submitted with --no-requeue."
    return refusals


def _apply_to_job(
    store: Store, order: Order, entries: list[Entry], selections: list[Selection]
) -> None:
    """Apply the order to the selected entries, and split any range that is partly selected."""
    is_whole = any(each.ranges is None for each in selections)
    ranges = [numbers for each in selections for numbers in each.ranges or ()]
    for entry in entries:
        is_done = order.control is Control.LOWER_PRIORITY and entry.is_lowered
        if is_done or entry.state not in APPLIES_TO[order.control]:
            continue
        if is_whole or (entry.task is not None and any(entry.task in each for each in ranges)):
            _apply(store, order, entry)
        elif entry.tasks and (chosen := entry.tasks.within(ranges)):
            rest = Indices.of(set(entry.tasks) - set(chosen))
            _apply(store, order, store.split(entry, chosen, rest) if rest else entry)


def _apply(store: Store, order: Order, entry: Entry) -> None:
    match order.control:
        case Control.HOLD:
            store.hold(entry)
        case Control.RELEASE:
            store.release(entry)
        case Control.LOWER_PRIORITY:
            store.lower(entry)
        case Control.STOP if not entry.started_at:
            store.finish(entry, Status(State.CANCELLED))
        case Control.STOP:
            PrivateDirectory.of(store.directory, entry).instruct(Instruction.STOP)
        case Control.REQUEUE:
            PrivateDirectory.of(store.directory, entry).instruct(Instruction.REQUEUE)
        case Control.SUSPEND:
            PrivateDirectory.of(store.directory, entry).instruct(Instruction.SUSPEND)
            store.suspend(entry)
        case Control.RESUME:
            PrivateDirectory.of(store.directory, entry).instruct(Instruction.GO)
            store.resume(entry)
        case Control.SIGNAL:
            PrivateDirectory.of(store.directory, entry).request_signal(order.signal)


def _rejoin_ranges(store: Store, job_id: int) -> None:
    """Merge a job's waiting ranges that have the same status and priority.

    A single task is not merged, so that it keeps the id by which it is known.
    """
    alike = defaultdict(list)
    for entry in store.live_entries_of(job_id):
        if entry.tasks:
            alike[entry.status, entry.is_lowered].append(entry)
    for first, *others in alike.values():
        if others:
            store.set_tasks(first, Indices.of(chain.from_iterable(map(tasks_of, (first, *others)))))
        for entry in others:
            store.set_tasks(entry, None)
