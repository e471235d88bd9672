"""LSF's states, pending reasons and exit reasons, in Jobdeck's words."""

import re
from functools import lru_cache

from scheduler.adapters.shared.states import Status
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
    # Its host is out of touch, and it may well still run there.
    "UNKWN": State.RUNNING,
    "ZOMBI": State.RUNNING,
}
REQUEUED = re.compile(r"requeue|rerun", re.IGNORECASE)

_STOPPED = re.compile(r"TERM_(FORCE_)?(OWNER|ADMIN)|TERM_BUCKET_KILL|killed by (owner|root)")
_CAUSES = (
    (re.compile(r"TERM_(RUNLIMIT|CPULIMIT|DEADLINE|WINDOW)|run time limit"), Cause.TIME_LIMIT),
    (re.compile(r"TERM_(MEMLIMIT|SWAP)|memory usage limit"), Cause.MEMORY),
    (re.compile(r"TERM_(PREEMPT|LOAD|RC_RECLAIM)"), Cause.PREEMPTED),
    (re.compile(r"TERM_(ZOMBIE|REMOVE_HUNG_JOB)"), Cause.NODE),
    (re.compile(r"TERM_(CWD_NOTEXIST|PRE_EXEC_FAIL|ORPHAN_SYSTEM)"), Cause.NOT_STARTED),
    (re.compile(r"TERM_(EXTERNAL_SIGNAL|PROCESSLIMIT|THREADLIMIT|CHKPNT)"), Cause.SIGNAL),
)
_BLOCKING = re.compile(r"dependency|limit|start time|begin time|inactiv|window", re.IGNORECASE)
_HOST_COUNT = re.compile(r": *[0-9]+ hosts?$")
_FIGURES = re.compile(r" *\([^()]*Limit (?:Name|Value)[^()]*\)")


@lru_cache(maxsize=1024)
def waiting(native: str, pending_reason: str) -> Status:
    """Counts of hosts and the figures of limits change at every poll, and are left out."""
    parts = [part.strip() for part in _FIGURES.sub("", pending_reason).split(";") if part.strip()]
    reason = "; ".join(sorted({_HOST_COUNT.sub("", part) for part in parts}))
    state = NOT_BEGUN.get(native, State.QUEUED)
    # A limit that some hosts have reached only means that they are busy.
    is_blocked = any(_BLOCKING.search(part) and not _HOST_COUNT.search(part) for part in parts)
    return Status(State.BLOCKED if is_blocked and state is State.QUEUED else state, reason)


def exited(reason: str, exit_code: int | None, *, has_started: bool) -> Status:
    """When LSF kills a job, its exit code is only that of the signal that was used."""
    if REQUEUED.search(reason):
        return Status(State.QUEUED, reason)
    if _STOPPED.search(reason):
        return Status(State.CANCELLED, reason)
    if not has_started and exit_code is None:
        return Status(State.FAILED, reason, Cause.NOT_STARTED)
    for pattern, cause in _CAUSES:
        if pattern.search(reason):
            return Status(State.FAILED, reason, cause)
    if exit_code:
        return Status(State.FAILED, reason, Cause.EXIT_CODE, exit_code)
    return Status(State.FAILED, reason, Cause.SIGNAL)
