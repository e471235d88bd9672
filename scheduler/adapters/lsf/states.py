"""Translates LSF's states, pending reasons and exit reasons into Jobdeck's states."""

import re
from functools import lru_cache

from scheduler.adapters.lsf import values
from scheduler.adapters.lsf.replies import Entry
from scheduler.adapters.shared.states import ReasonTable, Status
from scheduler.model.states import Cause, State

NOT_BEGUN = {
    "PEND": State.QUEUED,
    "WAIT": State.QUEUED,  # for its turn in a chunk
    "PROV": State.QUEUED,  # for its host to wake
    "FWD_PEND": State.QUEUED,
    "PSUSP": State.HELD,
}
BEGUN = {
    "RUN": State.RUNNING,
    "USUSP": State.SUSPENDED,
    "SSUSP": State.SUSPENDED,
    # In these two states the job's host is out of touch, and the job may well still run there.
    "UNKWN": State.RUNNING,
    "ZOMBI": State.RUNNING,
}
REQUEUED = re.compile(r"requeue|rerun", re.IGNORECASE)

_STOPPED = re.compile(r"TERM_(FORCE_)?(OWNER|ADMIN)|TERM_BUCKET_KILL|killed by (owner|root)")
_CAUSES: ReasonTable[Cause | None] = ReasonTable(
    (Cause.TIME_LIMIT, r"TERM_(RUNLIMIT|CPULIMIT|DEADLINE|WINDOW)|run time limit"),
    (Cause.MEMORY, r"TERM_(MEMLIMIT|SWAP)|memory usage limit"),
    (Cause.PREEMPTED, r"TERM_(PREEMPT|LOAD|RC_RECLAIM)"),
    (Cause.NODE, r"TERM_(ZOMBIE|REMOVE_HUNG_JOB)"),
    (Cause.NOT_STARTED, r"TERM_(CWD_NOTEXIST|PRE_EXEC_FAIL|ORPHAN_SYSTEM)"),
    (Cause.SIGNAL, r"TERM_(EXTERNAL_SIGNAL|PROCESSLIMIT|THREADLIMIT|CHKPNT)"),
    default=None,
    ignore_case=False,
)
_BLOCKING = re.compile(r"dependency|limit|start time|begin time|inactiv|window", re.IGNORECASE)
_HOST_COUNT = re.compile(r": *[0-9]+ hosts?$")
_FIGURES = re.compile(r" *\([^()]*Limit (?:Name|Value)[^()]*\)")


def read_status(entry: Entry) -> Status:
    native = entry.get("STAT", "")
    has_hosts = "EXEC_HOST" in entry
    if native == "DONE":
        return Status(State.COMPLETED, exit_code=0)
    if native == "EXIT":
        return _exited(
            entry.get("EXIT_REASON", ""),
            values.count(entry.get("EXIT_CODE", "")),
            has_started=has_hosts or "START_TIME" in entry,
        )
    if native in BEGUN or (has_hosts and native not in NOT_BEGUN):
        return Status(BEGUN.get(native, State.RUNNING))
    return waiting(native, entry.get("PEND_REASON", ""))


@lru_cache(maxsize=1024)
def waiting(native: str, pending_reason: str) -> Status:
    """Return a waiting job's status, without the counts and figures that change at every poll."""
    parts = [part.strip() for part in _FIGURES.sub("", pending_reason).split(";") if part.strip()]
    reason = "; ".join(sorted({_HOST_COUNT.sub("", part) for part in parts}))
    state = NOT_BEGUN.get(native, State.QUEUED)
    # A limit that some hosts have reached only means that they are busy.
    is_blocked = any(_BLOCKING.search(part) and not _HOST_COUNT.search(part) for part in parts)
    return Status(State.BLOCKED if is_blocked and state is State.QUEUED else state, reason)


def _exited(reason: str, exit_code: int | None, *, has_started: bool) -> Status:
    """Return the status of a job in the state EXIT.

    When LSF kills a job, its exit code is only that of the signal that was used.
    """
    if REQUEUED.search(reason):
        return Status(State.QUEUED, reason)
    if _STOPPED.search(reason):
        return Status(State.CANCELLED, reason)
    if not has_started and exit_code is None:
        return Status(State.FAILED, reason, Cause.NOT_STARTED)
    if cause := _CAUSES.look_up(reason):
        return Status(State.FAILED, reason, cause)
    if exit_code:
        return Status(State.FAILED, reason, Cause.EXIT_CODE, exit_code)
    return Status(State.FAILED, reason, Cause.SIGNAL)
