"""Decides when a job's dependencies are met, or can never be, by the same rules as Slurm."""

from collections.abc import Sequence

from scheduler.model.dependencies import After
from scheduler.model.states import State
from scheduler.runner.model.jobs import Condition, Status
from scheduler.runner.storage.store import Store

NEVER_SATISFIED = "DependencyNeverSatisfied"


def resolve_dependencies(store: Store) -> None:
    """Update every dependency, and cancel the jobs that asked to end if theirs cannot be met.

    Cancelling one job may decide the dependencies of others, so this repeats until none is left.
    """
    while doomed := _record_decided(store):
        for job_id in doomed:
            for entry in store.live_entries_of(job_id):
                if entry.job.ends_if_doomed:
                    store.finish(entry, Status(State.CANCELLED, reason=NEVER_SATISFIED))


def change_dependencies(
    store: Store, job_id: int, old: Sequence[Condition], new: Sequence[Condition]
) -> None:
    """Have a job wait for `new` instead of for `old`, unless it has nothing left to wait for."""
    with store.transaction():
        if job_id not in store.conditions() or not store.live_entries_of(job_id):
            return
        for condition in new:
            if condition not in old:
                store.add_condition(job_id, condition)
        for condition in old:
            if condition not in new:
                store.mark_met(job_id, condition)


def is_met(store: Store, condition: Condition) -> bool | None:
    """Tell whether a dependency is met, or return None while that is still open.

    A dependency on the end of an array is open until all its tasks have ended.
    """
    states = store.states_of(condition.job_id, condition.task)
    if condition.after is After.START:
        return all(state.is_final or state is State.RUNNING for state in states) or None
    if not all(state.is_final for state in states):
        return None
    succeeded = states == {State.COMPLETED}
    return condition.after is After.END or succeeded == (condition.after is After.SUCCESS)


def _record_decided(store: Store) -> set[int]:
    """Record the dependencies that are now decided, and return the jobs that can never start."""
    doomed = set()
    results: dict[Condition, bool | None] = {}
    for job_id, condition in store.conditions_to_check():
        if condition not in results:
            results[condition] = is_met(store, condition)
        if results[condition]:
            store.mark_met(job_id, condition)
        elif results[condition] is not None:
            store.mark_doomed(job_id, condition)
            doomed.add(job_id)
    return doomed
