"""Ends the jobs that have lost their supervisor, and starts the waiting jobs that fit."""

import os

from scheduler.model.indices import Indices
from scheduler.model.states import Cause, State
from scheduler.runner import program
from scheduler.runner.model.jobs import Entry, Status
from scheduler.runner.scheduling import ownership, start_rules
from scheduler.runner.scheduling.dependencies import resolve_dependencies
from scheduler.runner.storage import heartbeat, job_files
from scheduler.runner.storage.job_files import PrivateDirectory
from scheduler.runner.storage.store import Store

LOST = Status(
    State.ENDED,
    reason="The machine restarted, or the process that watched over the job was killed.",
)

# Python may need these variables in order to start. A supervisor inherits no others.
INTERPRETER_VARIABLES = (
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
)


def dispatch(store: Store) -> None:
    """Bring the queue up to date and start every job that can start, if this machine owns it."""
    with store.transaction():
        if not ownership.is_ours(store):
            return
        close_lost_jobs(store)
        if os.path.isdir(os.path.join(store.directory, job_files.TERMINALS)):
            # `list` must start fast, and most queues never need this.
            from scheduler.runner.scheduling.abandoned_jobs import cancel_abandoned_jobs

            cancel_abandoned_jobs(store)
        job_files.remove_all_but(store.directory, {entry.token for entry in store.running()})
        resolve_dependencies(store)
        while entry := _next_to_start(store):
            _start(store, entry)
            resolve_dependencies(store)


def close_lost_jobs(store: Store) -> None:
    """Kill what is left of each job whose supervisor has died, and record the job as ended."""
    if not ownership.is_ours(store):
        return
    for entry in store.running():
        private_dir = PrivateDirectory.of(store.directory, entry)
        if not private_dir.is_supervised():
            # psutil is slow to import.
            from scheduler.runner.execution.processes import ProcessTree

            ProcessTree.load(private_dir).end(grace_seconds=0)
            store.finish(entry, LOST)


def _next_to_start(store: Store) -> Entry | None:
    """Return the first queued job if it fits. Only an array at its own limit is skipped."""
    running = [entry.job for entry in store.running()]
    first = store.first_queued(passed_over=start_rules.arrays_at_their_limit(running))
    return first if first and start_rules.fits(first.job, running, store.cores()) else None


def _start(store: Store, entry: Entry) -> None:
    if entry.tasks:
        task, rest = entry.tasks.split_first()
        entry = store.split(entry, Indices.of([task]), rest)
    private_dir = PrivateDirectory(store.directory, os.urandom(8).hex())
    store.start(entry, private_dir.token)
    heartbeat.beat(store.directory)
    try:
        _start_supervisor(private_dir)
    except OSError as error:
        reason = f"The queue could not start the job: {error.strerror}."
        store.finish(entry, Status(State.FAILED, Cause.NOT_STARTED, reason))


def _start_supervisor(private_dir: PrivateDirectory) -> None:
    """Start a detached supervisor that inherits the lock, so that it never looks dead."""
    import subprocess  # `list` must start fast, and seldom needs this.

    log_path = os.path.join(private_dir.state_directory, "supervisors.log")
    with open(private_dir.create(), "rb") as lock, open(log_path, "ab") as log:
        subprocess.Popen(
            [
                *program.python_module(program.SUPERVISOR_MODULE),
                private_dir.state_directory,
                private_dir.token,
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            pass_fds=[lock.fileno()],
            cwd="/",
            env={name: os.environ[name] for name in INTERPRETER_VARIABLES if name in os.environ},
            start_new_session=True,
        )
