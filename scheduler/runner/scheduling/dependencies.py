"""Decides dependencies as Slurm does."""

from collections.abc import Sequence

from scheduler.model.dependencies import After
from scheduler.model.states import State
from scheduler.runner.model.jobs import Condition, Status
from scheduler.runner.storage.store import Store

NEVER = "DependencyNeverSatisfied"


def settle(store: Store) -> None:
    """A job that is cancelled here may decide the conditions of others in turn."""
    while doomed := _decide(store):
        for job_id in doomed:
            for entry in store.live_entries_of(job_id):
                if entry.job.ends_if_doomed:
                    store.finish(entry, Status(State.CANCELLED, reason=NEVER))


def change(store: Store, job_id: int, old: Sequence[Condition], new: Sequence[Condition]) -> None:
    """Have a job wait for `new` instead of for `old`, unless it has nothing left to wait for."""
    with store.transaction():
        if job_id not in store.conditions() or not store.live_entries_of(job_id):
            return
        for condition in new:
            if condition not in old:
                store.add_condition(job_id, condition)
        for condition in old:
            if condition not in new:
                store.meet(job_id, condition)


def verdict(store: Store, condition: Condition) -> bool | None:
    """Whether it is met; None while that is open. Of an array, all tasks must have ended."""
    states = store.states_of(condition.job_id, condition.task)
    if condition.after is After.START:
        return all(state.is_final or state is State.RUNNING for state in states) or None
    if not all(state.is_final for state in states):
        return None
    succeeded = states == {State.COMPLETED}
    return condition.after is After.END or succeeded == (condition.after is After.SUCCESS)


def _decide(store: Store) -> set[int]:
    """Returns the jobs that are found never to be able to start."""
    doomed = set()
    verdicts: dict[Condition, bool | None] = {}
    for job_id, condition in store.conditions_to_check():
        if condition not in verdicts:
            verdicts[condition] = verdict(store, condition)
        if verdicts[condition]:
            store.meet(job_id, condition)
        elif verdicts[condition] is not None:
            store.doom(job_id, condition)
            doomed.add(job_id)
    return doomed
