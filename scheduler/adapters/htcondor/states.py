"""Translates the status, the holds and the exit of an HTCondor job into Jobdeck's states."""

import re
from enum import IntEnum

from scheduler.adapters.htcondor.replies import Ad
from scheduler.adapters.shared.states import Status, exit_status
from scheduler.model.states import Cause, State


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7
    BLOCKED = 9  # while files that it shares with other jobs are sent to its node
    PREPARING = 10  # while the schedd gets it ready


WAITING = (JobStatus.IDLE, JobStatus.BLOCKED, JobStatus.PREPARING)
IS_WAITING = f"({' || '.join(f'JobStatus =?= {each}' for each in WAITING)})"  # as a constraint
# The job that runs a DAG, as a constraint.
IS_DAGMAN = '(JobUniverse =?= 7 && regexp("condor_dagman$", Cmd) =?= true)'
STARTED: dict[int | None, State] = {
    JobStatus.RUNNING: State.RUNNING,
    JobStatus.TRANSFERRING_OUTPUT: State.RUNNING,
    JobStatus.SUSPENDED: State.SUSPENDED,
}
WORDS: dict[int | None, str] = {
    each: each.name.replace("_", " ").capitalize() for each in JobStatus
}
JOB_DURATION_EXCEEDED, EXECUTE_DURATION_EXCEEDED = 46, 47  # hold codes
DEFERRED = "Its deferral_time has not come"
_BY_A_PERSON = re.compile(r"\(by user |condor_rm|OtherJobRemoveRequirements|^$")


def read_status(ad: Ad) -> Status:
    code = _job_status(ad)
    if code == JobStatus.HELD:
        return Status(State.HELD, ad.text("HoldReason"))
    if code == JobStatus.IDLE:
        return Status(State.QUEUED, _why_idle(ad))
    if code == JobStatus.REMOVED:
        return _removal(ad)
    if code != JobStatus.COMPLETED:
        return Status(STARTED.get(code, State.QUEUED))
    if ad.integer("ExitBySignal"):
        return Status(State.FAILED, cause=Cause.SIGNAL, signal=ad.integer("ExitSignal"))
    exit_code = ad.integer("ExitCode")
    return Status(State.ENDED) if exit_code is None else exit_status(exit_code, None)


def native_state(ad: Ad) -> str:
    """Return HTCondor's word for the job's state, with the codes of its hold if it has one."""
    code = _job_status(ad)
    if code == JobStatus.HELD:
        return held_word(ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode"))
    return WORDS.get(code) or str(code or "")


def held_word(code: int | None, subcode: int | None = None) -> str:
    """Return the native state of a held job, from which its obstacle is read."""
    if code is None:
        return "Held"
    return f"Held (code {code}, subcode {subcode})" if subcode else f"Held (code {code})"


def has_started(ad: Ad) -> bool:
    """Tell whether the job has ever started. One that was evicted has, though it waits again."""
    waits = ad.integer("JobStatus") in (*WAITING, JobStatus.HELD, JobStatus.REMOVED)
    return not waits or ad.time("JobStartDate") is not None


def _job_status(ad: Ad) -> int | None:
    code = ad.integer("JobStatus")
    # A job that was submitted with -spool stays until it is removed, however it ended.
    if code == JobStatus.REMOVED and ad.integer("LastJobStatus") == JobStatus.COMPLETED:
        return JobStatus.COMPLETED
    return code


def _why_idle(ad: Ad) -> str:
    """Return the negotiator's last refusal, unless the job has been matched since."""
    refused_at = ad.integer("LastRejMatchTime") or 0
    if refused_at <= (ad.integer("LastMatchTime") or 0):
        return ""
    if (ad.integer("DeferralTime") or 0) > refused_at:
        return DEFERRED
    return ad.text("LastRejMatchReason").strip()


def _removal(ad: Ad) -> Status:
    reason = ad.text("RemoveReason")
    if _BY_A_PERSON.search(reason):
        return Status(State.CANCELLED, reason)
    # A policy removed it. If it was held until then, the hold says what went wrong.
    code = None
    if ad.integer("LastJobStatus") == JobStatus.HELD:
        reason = ad.text("HoldReason", "LastHoldReason") or reason
        code = ad.integer("HoldReasonCode", "LastHoldReasonCode")
    cause = None
    if code in (JOB_DURATION_EXCEEDED, EXECUTE_DURATION_EXCEEDED):
        cause = Cause.TIME_LIMIT
    elif code and "memory" in reason.lower():  # sites' policies give it various codes
        cause = Cause.MEMORY
    elif not ad.amount("NumJobStarts"):
        cause = Cause.NOT_STARTED
    return Status(State.FAILED, reason, cause)
