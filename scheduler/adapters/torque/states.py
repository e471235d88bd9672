"""Translates Torque's state letters and exit statuses into Jobdeck's states."""

from scheduler.adapters.pbs import states
from scheduler.adapters.pbs.ids import read_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.values import read_duration, read_integer
from scheduler.adapters.shared.states import Status
from scheduler.model.states import Cause, State

STARTED = {"R": State.RUNNING, "E": State.RUNNING, "S": State.SUSPENDED}
NOT_STARTED = ("Q", "H", "W", "T")
DELETED, KILLED = states.SIGNALLED + 15, states.SIGNALLED + 9
# A node gives these in place of the script's status. Other negative ones are failed starts.
NODE_STATUSES = {
    -4: (Cause.NODE, "Aborted when its node restarted"),
    -5: (Cause.NODE, "Aborted when its node restarted"),
    -6: (Cause.NODE, "Aborted when its node restarted"),
    -9: (Cause.NOT_STARTED, "Could not create its output files"),
    -10: (Cause.MEMORY, "Exceeded its memory limit"),
    -11: (Cause.TIME_LIMIT, "Exceeded its walltime limit"),
    -12: (Cause.TIME_LIMIT, "Exceeded its CPU time limit"),
}


def read_status(job: Attributes) -> Status:
    letter = job.get("job_state", "")
    if letter == "C":
        return _outcome(job)
    if letter in STARTED or (letter not in NOT_STARTED and "exec_host" in job):
        return Status(STARTED.get(letter, State.RUNNING))
    return states.waiting(job)


def _outcome(job: Attributes) -> Status:
    status = read_integer(job.get("exit_status", ""))
    comment = job.get("comment", "")
    has_run = "exec_host" in job or "start_time" in job
    if not has_run and states.REMOVED_FOR_DEPENDENCY.search(comment):
        return Status(State.FAILED, comment, Cause.NOT_STARTED)
    if status is None:
        is_array = read_id(job[ID]).is_array
        return Status(State.ENDED if has_run or is_array else State.CANCELLED)
    if status < 0:
        cause, reason = NODE_STATUSES.get(status, (Cause.NOT_STARTED, f"Exit status {status}"))
        return Status(State.FAILED, reason, cause)
    if status > states.SIGNALLED and _is_overdue(job):  # Moab and Maui delete such a job
        return Status(State.FAILED, NODE_STATUSES[-11][1], Cause.TIME_LIMIT)
    if status == KILLED and job.get("interactive") == "True":
        return Status(State.COMPLETED)  # The node ends the session that way once its shell exits.
    return Status(State.CANCELLED) if status == DELETED else states.exited(status)


def _is_overdue(job: Attributes) -> bool:
    limit = read_duration(job.get("Resource_List.walltime", ""))
    used = read_duration(job.get("resources_used.walltime", ""))
    return bool(limit and used and used >= limit)
