"""Translates Slurm's states, reasons and exit codes into Jobdeck's states."""

from functools import lru_cache

from scheduler.adapters.shared.states import Status
from scheduler.adapters.slurm.obstacles import NEVER
from scheduler.adapters.slurm.values import CACHE_SIZE, number, optional
from scheduler.model.states import Cause, State

STATES = {
    "REQUEUED": State.QUEUED,
    "REQUEUE_FED": State.QUEUED,
    "REQUEUE_HOLD": State.HELD,
    "RESV_DEL_HOLD": State.HELD,
    "SPECIAL_EXIT": State.HELD,
    "CONFIGURING": State.RUNNING,
    "RUNNING": State.RUNNING,
    "RESIZING": State.RUNNING,
    "SIGNALING": State.RUNNING,
    "COMPLETING": State.RUNNING,  # it hides the outcome, which may still be a requeue
    "STAGE_OUT": State.RUNNING,
    "SUSPENDED": State.SUSPENDED,
    "STOPPED": State.SUSPENDED,
    "CANCELLED": State.CANCELLED,
}
FAILURES = {
    "TIMEOUT": Cause.TIME_LIMIT,
    "OUT_OF_MEMORY": Cause.MEMORY,
    "NODE_FAIL": Cause.NODE,
    "BOOT_FAIL": Cause.NODE,
    "PREEMPTED": Cause.PREEMPTED,
}
# With these reasons a job only waits for its turn. Any other reason is a limit, a dependency or an
# error.
WAITING_ITS_TURN = (
    "Priority",
    "Resources",
    "Licenses",
    "Cleaning",
    "Prolog",
    "SchedDefer",
    "WaitingForScheduling",
    "BurstBufferResources",
    "BurstBufferStageIn",
    "Nodes required for job are DOWN, DRAINED",
    "ReqNodeNotAvail, May be reserved",
)
# These are Slurm's own error numbers, as they look once they are taken for a wait status.
OUTPUT_NOT_OPENED = 53
OUT_OF_MEMORY = 125


@lru_cache(CACHE_SIZE)
def read_status(
    native_state: str, reason: str, exit_status: str, has_nodes: bool, is_requeued: bool = False
) -> Status:
    reason = optional(reason)
    if native_state == "PENDING":
        return Status(_waiting_state(reason, is_requeued), reason)
    if native_state == "COMPLETED":
        return Status(State.COMPLETED, exit_code=0)
    if native_state in FAILURES:
        return Status(State.FAILED, reason, FAILURES[native_state])
    if native_state in ("FAILED", "DEADLINE") and not has_nodes:
        return Status(State.FAILED, reason, Cause.NOT_STARTED)
    if native_state == "DEADLINE":
        return Status(State.FAILED, reason, Cause.TIME_LIMIT)
    if native_state == "FAILED":
        return _failure(reason, exit_status)
    # REVOKED, or a state that a later release adds, keeps the job in the queue until it leaves.
    state = STATES.get(native_state, State.RUNNING if has_nodes else State.QUEUED)
    # A cancelled job keeps the reason for which it once waited, seldom that for its end.
    return Status(state, "" if state.is_final and reason != NEVER else reason)


def _waiting_state(reason: str, is_requeued: bool) -> State:
    if not reason or reason.startswith(WAITING_ITS_TURN):
        return State.QUEUED
    if reason == "BeginTime" and is_requeued:  # Slurm's own pause of two minutes
        return State.QUEUED
    if reason.startswith(("JobHeld", "JobHold")) or "held" in reason.replace("_", " ").split():
        return State.HELD
    return State.BLOCKED


def _failure(reason: str, exit_status: str) -> Status:
    exit_code, signal = _decode(exit_status)
    if signal == OUT_OF_MEMORY:
        return Status(State.FAILED, reason, Cause.MEMORY)
    if signal == OUTPUT_NOT_OPENED or (signal and exit_code):
        return Status(State.FAILED, reason, Cause.NOT_STARTED)
    if signal:  # the reason is left out because 22.05 calls every signal a JobLaunchFailure
        return Status(State.FAILED, "", Cause.SIGNAL, signal=signal)
    if exit_code:
        return Status(State.FAILED, reason, Cause.EXIT_CODE, exit_code=exit_code)
    return Status(State.FAILED, reason)


def _decode(exit_status: str) -> tuple[int, int]:
    """Return the exit code and the signal, from sacct's `3:0` or squeue's wait status `768`."""
    exit_code, colon, signal = exit_status.partition(":")
    if colon:
        return number(exit_code) or 0, number(signal) or 0
    status = number(exit_status) or 0
    return status >> 8 & 0xFF, status & 0x7F
