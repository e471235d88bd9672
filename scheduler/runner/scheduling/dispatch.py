"""Moves the queue on: closes jobs that have lost their supervisor, and starts those that fit."""

import os

from scheduler.model.indices import Indices
from scheduler.model.states import Cause, State
from scheduler.runner import program
from scheduler.runner.model.jobs import Entry, Status
from scheduler.runner.scheduling import ownership, start_rules
from scheduler.runner.scheduling.dependencies import settle
from scheduler.runner.storage import heartbeat, job_files
from scheduler.runner.storage.job_files import Workspace
from scheduler.runner.storage.store import Store

LOST = Status(
    State.ENDED,
    reason="The machine restarted, or the process that watched over the job was killed.",
)

# What Python may need in order to start. A supervisor gets nothing else from whoever starts it.
INTERPRETER_VARIABLES = (
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
)


def dispatch(store: Store) -> None:
    with store.transaction():
        if not ownership.is_ours(store):
            return
        close_lost_jobs(store)
        job_files.remove_all_but(store.directory, {entry.token for entry in store.running()})
        settle(store)
        while entry := _next_to_start(store):
            _start(store, entry)
            settle(store)


def close_lost_jobs(store: Store) -> None:
    if not ownership.is_ours(store):
        return
    for entry in store.running():
        space = Workspace.of(store.directory, entry)
        if not space.is_supervised():
            from scheduler.runner.execution.processes import ProcessTree  # psutil is slow to import

            ProcessTree.from_notes(space).end(grace_seconds=0)
            store.finish(entry, LOST)


def _next_to_start(store: Store) -> Entry | None:
    """The job whose turn it is, if it fits. Only an array at its own limit is passed over."""
    running = [entry.job for entry in store.running()]
    first = store.first_queued(passed_over=start_rules.arrays_at_their_limit(running))
    return first if first and start_rules.fits(first.job, running, store.cores()) else None


def _start(store: Store, entry: Entry) -> None:
    if entry.tasks:
        task, rest = entry.tasks.split_first()
        entry = store.split(entry, Indices.of([task]), rest)
    space = Workspace(store.directory, os.urandom(8).hex())
    store.start(entry, space.token)
    heartbeat.beat(store.directory)
    try:
        _start_supervisor(space)
    except OSError as error:
        reason = f"The queue could not start the job: {error.strerror}."
        store.finish(entry, Status(State.FAILED, Cause.NOT_STARTED, reason))


def _start_supervisor(space: Workspace) -> None:
    """The supervisor is born holding the lock, so it never looks dead while it starts."""
    import subprocess  # seldom needed by `list`, which must start fast

    log_path = os.path.join(space.state_directory, "supervisors.log")
    with open(space.create(), "rb") as lock, open(log_path, "ab") as log:
        subprocess.Popen(
            [*program.python_module(program.SUPERVISOR_MODULE), space.state_directory, space.token],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            pass_fds=[lock.fileno()],
            cwd="/",
            env={name: os.environ[name] for name in INTERPRETER_VARIABLES if name in os.environ},
            start_new_session=True,
        )
