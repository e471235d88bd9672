"""Translates the states, holds and exit statuses that Torque and PBS Pro have in common."""

import re

from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.shared.states import Status, exit_status
from scheduler.model.states import State

SIGNALLED = 256  # is added to a signal's number to make the exit status
DEPENDENCY = "Dependency"
DEPENDENCY_FAILED = "Dependency failed"
# Torque's comments on a job that it has removed, for waiting in vain for a job or for an array.
REMOVED_FOR_DEPENDENCY = re.compile(r"result of dependency|dependency .* can never be satisfied")
SLOT_LIMIT = "Array slot limit"
START_TIME = "Waiting for its start time"
HOLDS = {"u": "User hold", "o": "Operator hold", "s": "System hold", "p": "Bad password"}
_ABOUT_THE_PAST = re.compile(r"Job (?:started on|run at|Array Began)")
# These are the amounts that are free just now, which would change at every poll.
_AMOUNTS = re.compile(r" \(R: .*\)$")
_WAITS_FOR_JOBS = re.compile(r"(?:^|,)(?:after|on:|syncwith|runone)")
_OBSTACLE = re.compile(r"Can Never Run|\blimit\b|Queue not started", re.IGNORECASE)


def waiting(job: Attributes) -> Status:
    """Return the status of a job that has not started, or whose state letter is unknown."""
    comment = _AMOUNTS.sub("", job.get("comment", ""))
    comment = "" if _ABOUT_THE_PAST.match(comment) else comment
    letter = job.get("job_state")
    # A hold or a start time leaves in place the comment on why the job waited before.
    own_words = "" if comment.startswith(("Not Running", "Can Never Run")) else comment
    if letter == "W":
        return Status(State.BLOCKED, own_words or START_TIME)
    if letter != "H":
        return Status(State.BLOCKED if _OBSTACLE.search(comment) else State.QUEUED, comment)
    kinds = ", ".join(HOLDS[each] for each in holds(job))
    if not kinds and "s" in job.get("Hold_Types", ""):
        return Status(State.BLOCKED, DEPENDENCY)
    if not kinds and "l" in job.get("Hold_Types", ""):
        return Status(State.BLOCKED, SLOT_LIMIT)
    return Status(State.HELD, ": ".join(filter(None, (kinds, own_words))))


def holds(job: Attributes) -> str:
    """Return the letters of the holds that someone can release.

    A dependency shows as a system hold, and is left out.
    """
    letters = job.get("Hold_Types", "")
    if _WAITS_FOR_JOBS.search(job.get("depend", "")):
        letters = letters.replace("s", "")
    return "".join(each for each in HOLDS if each in letters)


def exited(status: int) -> Status:
    """Return the job's status for an exit status that is the script's own."""
    return exit_status(status, status % 128 if status > SIGNALLED else None)
