"""Keeps a queue that was restored from a backup from repeating what it has done since."""

import time

from scheduler import file_identity
from scheduler.model.states import State
from scheduler.runner.model.jobs import Status
from scheduler.runner.program import HELD_AFTER_RESTORE
from scheduler.runner.storage.job_files import PrivateDirectory
from scheduler.runner.storage.store import Store

WAS_RUNNING = Status(
    State.ENDED, reason="The queue was restored from a backup that was made while the job ran."
)
# Nothing records which ids were given out after the backup. New ids therefore continue from a
# number that grows with the clock, faster than a queue uses ids. That also works if one backup is
# restored twice.
IDS_PER_SECOND = 10
IDS_COUNTED_FROM = 1_735_689_600  # This is the start of 2025.


def handle_restore(store: Store, *, is_known: bool = False) -> None:
    """End the running jobs and hold the waiting ones, if the queue comes from a backup.

    That is so if its file is a copy, or if the caller says so with `is_known`. Call this inside a
    transaction, before anything else is done with the queue.
    """
    is_copied = is_copy(store)
    if is_copied or is_known:
        for entry in store.running():
            # No process is signalled: those of the job may belong to the original queue.
            if is_copied or not PrivateDirectory.of(store.directory, entry).is_supervised():
                store.finish(entry, WAS_RUNNING)
        store.hold_all(HELD_AFTER_RESTORE)
        store.skip_ids_to(int((time.time() - IDS_COUNTED_FROM) * IDS_PER_SECOND))
    if is_copied or not store.identity():
        store.set_identity(file_identity.identity_of(store.path))


def is_copy(store: Store) -> bool:
    """Tell whether the queue's file is a copy of the one in which the queue was last used."""
    stored, present = store.identity(), file_identity.identity_of(store.path)
    return bool(stored) and not file_identity.is_same_file(stored, present)
