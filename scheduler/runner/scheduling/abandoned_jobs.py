"""Cancels the interactive jobs whose terminal went away while they waited."""

import os

from scheduler.model.states import State
from scheduler.runner.model.jobs import Status
from scheduler.runner.storage import terminal_locks
from scheduler.runner.storage.store import Store

ABANDONED = Status(State.CANCELLED, reason="Its terminal was closed.")


def cancel_abandoned_jobs(store: Store) -> None:
    """Call this inside a transaction. A job that is already running ends by itself."""
    if not (paths := terminal_locks.abandoned(store.directory)):
        return
    for entry in store.waiting():
        if store.origin(entry.job).get("script") in paths:
            store.finish(entry, ABANDONED)
    in_use = {store.origin(entry.job).get("script") for entry in store.running()}
    for path in set(paths) - in_use:
        os.remove(path)
