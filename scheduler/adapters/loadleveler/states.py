"""Translates a step's status into Jobdeck's states.

Short listings give the status in letters, and long listings in words.
"""

from scheduler.adapters.shared.states import Status, exit_status
from scheduler.model.states import Cause, State

USER_HOLD = "User hold"
SYSTEM_HOLD = "System hold"
BOTH_HOLDS = "User and system hold"
DEPENDENCY_IS_FALSE = "Dependency is false"
FOR_ANOTHER_STEP = "Waits for another step"
FOR_ITS_START_DATE = "Waits for its start date"
FOR_ITS_RESERVATION = "Bound to a reservation"

_STATUSES = {
    ("I", "Idle"): Status(State.QUEUED),
    ("V", "Vacated"): Status(State.QUEUED, "Vacated"),
    ("NQ", "Not Queued"): Status(State.BLOCKED, "Not queued"),
    ("D", "Deferred"): Status(State.BLOCKED, "Deferred"),
    ("H", "User Hold", "Hold"): Status(State.HELD, USER_HOLD),
    ("S", "System Hold"): Status(State.HELD, SYSTEM_HOLD),
    ("HS", "User and System Hold", "System User Hold"): Status(State.HELD, BOTH_HOLDS),
    ("P", "Pending", "ST", "Starting"): Status(State.RUNNING),
    ("R", "Running", "CK", "Checkpointing", "CP", "Complete Pending"): Status(State.RUNNING),
    ("E", "Preempted", "EP", "Preempt Pending"): Status(State.SUSPENDED, "Preempted"),
    ("MP", "Resume Pending"): Status(State.SUSPENDED, "Preempted"),
    ("C", "Completed"): Status(State.ENDED),  # however its program ended
    ("CA", "Canceled", "Cancelled"): Status(State.CANCELLED),
    ("RM", "Removed"): Status(State.CANCELLED, "Removed"),
    # Skipping a step is how a job branches, so it is no failure.
    ("NR", "Not Run"): Status(State.CANCELLED, DEPENDENCY_IS_FALSE),
    ("X", "Rejected"): Status(State.FAILED, "Rejected", Cause.NOT_STARTED),
    ("SX", "Submission Error"): Status(State.FAILED, "Submission error", Cause.NOT_STARTED),
    ("TX", "Terminated"): Status(State.FAILED, "Terminated", Cause.NODE),
}


def _key(status: str) -> str:
    return status.replace(" ", "").lower()  # releases differ: NotQueued, Not Queued


_BY_KEY = {_key(name): status for names, status in _STATUSES.items() for name in names}


def state_of(letters: str) -> State:
    return read_status(letters, None, is_placed=True, used_all_its_time=False).state


def is_leaving(letters: str) -> bool:
    return letters in ("RP", "CP") or state_of(letters).is_final


def read_status(
    native: str, completion_code: int | None, *, is_placed: bool, used_all_its_time: bool
) -> Status:
    """Return a step's status.

    `is_placed` decides for RP, VP and XP, which are on their way out, and for unknown states.
    """
    status = _BY_KEY.get(_key(native), Status(State.RUNNING if is_placed else State.QUEUED))
    if status.state is State.ENDED and completion_code is not None:
        status = _completed(completion_code)
    if used_all_its_time and (status.signal or _key(native) in ("rm", "removed")):
        return Status(State.FAILED, "Wall clock limit", Cause.TIME_LIMIT, signal=status.signal)
    return status


def _completed(code: int) -> Status:
    """Read a Completion Code, which is a status as wait(2) gives it."""
    return exit_status(code >> 8 or code, code & 0x7F or None)
