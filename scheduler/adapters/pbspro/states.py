"""Translates PBS Pro's state letters, substates and exit statuses into Jobdeck's states."""

import re

from scheduler.adapters.pbs import states
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_integer
from scheduler.adapters.pbspro import array_dependencies
from scheduler.adapters.shared.states import Status
from scheduler.model.states import Cause, State

STARTED = dict.fromkeys("REB", State.RUNNING) | dict.fromkeys("SU", State.SUSPENDED)
NOT_STARTED = ("Q", "H", "W", "T")
TERMINATED, FINISHED = "91", "92"  # substates
# A node gives these in place of the script's status. Other negative ones are failed starts.
NODE_STATUSES = {
    **dict.fromkeys((-4, -5, -6, -14, -20), Cause.NODE),
    **dict.fromkeys((-11, -12, -18, -19, -24, -25), Cause.SIGNAL),
    **dict.fromkeys((-26, -27), Cause.MEMORY),
    **dict.fromkeys((-28, -29), Cause.TIME_LIMIT),
}
# These are added to the attributes that the server gives.
ARRAY_SUBSTATE = "array_substate"
NEVER_STARTED = "never_started"
CHECKS_ARRAYS = "checks_arrays"
_ENDING = re.compile(r"Job (?:run at|Array Began) .* and (.+)")


def read_status(job: Attributes, is_whole: bool) -> Status:
    """Return a job's status. `is_whole` is false for an array, and for a task's stand-in."""
    letter = job.get("job_state", "")
    if letter in ("F", "X"):
        return _outcome(job) if is_whole else _outcome_without_status(job)
    if letter == "M":  # this server keeps a note of it, which the other one marks as finished
        moved = f"Moved to {job.get('queue') or 'another server'}"
        return Status(State.ENDED if job.get("substate") == FINISHED else State.QUEUED, moved)
    if letter in STARTED or (letter not in NOT_STARTED and "exec_host" in job):
        return Status(STARTED.get(letter, State.RUNNING))
    if letter == "Q" and not is_whole and job.get("Hold_Types", "n") != "n":
        return states.waiting(job | {"job_state": "H"})  # a held array's tasks are still called Q
    return states.waiting(job)


def _outcome(job: Attributes) -> Status:
    status = read_integer(job.get("Exit_status", ""))
    comment = job.get("comment", "")
    ending = match[1] if (match := _ENDING.fullmatch(comment)) else ""
    cause = NODE_STATUSES.get(status or 0)
    # When an array ends, all its tasks get its substate. Their comments stay their own.
    is_terminated = job.get("substate") == TERMINATED and ending not in ("finished", "failed")
    was_deleted = is_terminated or ending.startswith("terminated")
    if was_deleted and cause not in (Cause.MEMORY, Cause.TIME_LIMIT):
        return Status(State.CANCELLED, ending)
    if status is None:
        if "exec_host" in job or "stime" in job:
            return Status(State.ENDED, ending)
        waited = "after" in job.get("depend", "")  # no comment says so
        return Status(
            State.FAILED, states.DEPENDENCY_FAILED if waited else comment, Cause.NOT_STARTED
        )
    if status < 0:
        words = ending if ending.startswith("exceeded") else f"Exit status {status}"
        return Status(State.FAILED, words, cause or Cause.NOT_STARTED)
    if status == array_dependencies.NOT_MET and CHECKS_ARRAYS in job:
        return Status(State.FAILED, states.DEPENDENCY_FAILED, Cause.NOT_STARTED)
    return states.exited(status)


def _outcome_without_status(job: Attributes) -> Status:
    """Return how an array or a stand-in ended. Its exit status is only that of the last task."""
    comment = job.get("comment", "")
    if comment == "Subjob failed":
        return Status(State.FAILED, comment, Cause.EXIT_CODE)
    if comment == "Subjob terminated" or job.get(ARRAY_SUBSTATE) == TERMINATED:
        return Status(State.CANCELLED)
    # Newer servers say “Subjob finished” of any task that they have no job for.
    return Status(State.CANCELLED if NEVER_STARTED in job else State.ENDED)
