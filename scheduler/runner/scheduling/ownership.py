"""Keeps machines that share the queue's directory from ending or starting each other's jobs.

The queue records one machine as its owner, and only the owner starts jobs or closes lost ones.
While the owner has jobs that are running or due to start, every command on another machine is
refused. Call these functions inside a transaction.
"""

from scheduler.model.errors import Refused
from scheduler.model.states import State
from scheduler.runner import program
from scheduler.runner.model import machine_identity
from scheduler.runner.model.jobs import Status
from scheduler.runner.model.machine_identity import MachineIdentity
from scheduler.runner.scheduling import restores
from scheduler.runner.storage import heartbeat, job_files
from scheduler.runner.storage.store import Store

TAKEN_OVER = Status(
    State.ENDED, reason="The queue was taken over from the machine on which the job ran."
)


def is_ours(store: Store) -> bool:
    """Tell whether this machine owns the queue, or no machine does."""
    owner = store.owner()
    return owner is None or owner.shares_processes_with(machine_identity.current())


def acquire(store: Store, *, may_start_jobs: bool) -> None:
    """Make this machine the owner if that is safe, and raise `Refused` if another has jobs.

    Another machine's idle queue is taken only by a command that `may_start_jobs`, so that a poll
    here cannot take it in the middle of a submit there.
    """
    owner, here = store.owner(), machine_identity.current()
    if owner and owner.shares_processes_with(here):
        return
    has_jobs = _has_jobs(store)
    if has_jobs:
        _refuse_if_in_use(store, owner, here)
    if owner and not (owner.shares_kernel_with(here) or owner.is_same_installation_as(here)):
        # The original's jobs do not belong to a copy of its file. `restores` deals with those that
        # the copy lists.
        if has_jobs and not restores.is_copy(store):
            raise Refused(_silent_owner_message(store, owner))
        if not has_jobs and not may_start_jobs:
            return
    store.set_owner(here)


def take_over(store: Store) -> None:
    """Make this machine the owner, on the user's word that the other machine has stopped."""
    owner, here = store.owner(), machine_identity.current()
    if owner and owner.shares_processes_with(here):
        return
    if _has_jobs(store):
        _refuse_if_in_use(store, owner, here)
    if owner:
        for entry in store.running():
            store.finish(entry, TAKEN_OVER)
    store.set_owner(here)


def _has_jobs(store: Store) -> bool:
    """Tell whether any job is running or queued.

    Held jobs, and jobs that wait for them, do not count, since only a user can make them start.
    """
    return bool(store.running() or store.first_queued(passed_over=()))


def _refuse_if_in_use(store: Store, owner: MachineIdentity | None, here: MachineIdentity) -> None:
    supervised = job_files.supervised_tokens(store.directory)
    if owner is None:  # The queue was last used by a release that recorded no owner.
        is_in_use = not _has_supervisor_here(supervised) if supervised else _has_heartbeat(store)
    else:
        is_in_use = bool(supervised) or (
            not owner.shares_kernel_with(here) and _has_heartbeat(store)
        )
    if is_in_use:
        name = f" ({owner.name})" if owner else ""
        raise Refused(
            f"Another machine or container{name} is running the jobs of the queue in "
            f"{store.directory}. Use Jobdeck there, wait until its jobs have ended, or give this "
            "machine its own data with --data-dir. If the machine has only just restarted or its "
            "data has just been moved, try again in a minute."
        )


def _has_heartbeat(store: Store) -> bool:
    """Tell whether a supervisor has recently touched the heartbeat or a job's usage file.

    A supervisor from before an upgrade has no heartbeat, but keeps writing its job's usage.
    """
    # `list` must start fast, and seldom needs this.
    from scheduler.runner.execution import usage_files

    usage = [usage_files.path_of(store.directory, it.id, it.token or "") for it in store.running()]
    return heartbeat.is_fresh(store.directory, usage)


def _has_supervisor_here(tokens: set[str]) -> bool:
    import psutil  # It is slow to import, and seldom needed.

    commands = (each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]))
    return any(program.SUPERVISOR_MODULE in words and words[-1] in tokens for words in commands)


def _silent_owner_message(store: Store, owner: MachineIdentity) -> str:
    import shlex  # `list` must start fast, and does not need this.

    command = (*program.python_module(program.MODULE), "--state-dir", store.directory, "take-over")
    return (
        f"The queue in {store.directory} has unfinished jobs of another machine ({owner.name}), "
        "which may be off, asleep or cut off. Use Jobdeck there, or give this machine its own data "
        f"with --data-dir. If that machine no longer runs them, run: {shlex.join(command)}"
    )
