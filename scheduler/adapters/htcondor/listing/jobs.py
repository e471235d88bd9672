"""One job's ClassAd as a record."""

import posixpath
import re
from datetime import datetime
from enum import IntEnum

from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.readings import StepReading
from scheduler.model.records import Facts, JobRecord
from scheduler.model.states import Cause, State
from scheduler.notation.quantities import format_size

KIBIBYTE = 1024
MEBIBYTE = 1024**2


class Status(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


IN_QUEUE: dict[int | None, State] = {
    Status.RUNNING: State.RUNNING,
    Status.HELD: State.HELD,
    Status.TRANSFERRING_OUTPUT: State.RUNNING,
    Status.SUSPENDED: State.SUSPENDED,
}
WORDS: dict[int | None, str] = {each: each.name.replace("_", " ").capitalize() for each in Status}
JOB_DURATION_EXCEEDED, EXECUTE_DURATION_EXCEEDED = 46, 47  # hold codes
DEFERRED = "Its deferral_time has not come"

SITES = (
    "MATCH_EXP_JOBGLIDEIN_ResourceName",
    "MachineAttrGLIDEIN_ResourceName0",
    "MachineAttrGLIDEIN_Site0",
)
ATTRIBUTES = (
    *("ClusterId", "ProcId", "TotalSubmitProcs", "JobBatchName", "Cmd", "Iwd", "Owner", "User"),
    *("ProjectName", "AcctGroup", "JobStatus", "LastJobStatus", "RemoveReason", "HoldReason"),
    *("HoldReasonCode", "LastHoldReason", "LastHoldReasonCode", "ExitCode", "ExitBySignal"),
    *("ExitSignal", "NumJobStarts", "RemoteHost", "LastRemoteHost", "RequestCpus", "RequestGPUs"),
    *("RequestMemory", "RequestDisk", "CpusProvisioned", "MemoryProvisioned", "QDate", "JobPrio"),
    *("AllowedJobDuration", "AllowedExecuteDuration", "JobStartDate", "JobCurrentStartDate"),
    *("CompletionDate", "EnteredCurrentStatus", "JobDurationCategory", "DAGManJobId"),
    *("JobMaterializeNextProcId", "JobFactoryPaused", "JobMaterializePauseReason", *SITES),
    *("HoldReasonSubCode", "LastRejMatchReason", "LastRejMatchTime", "LastMatchTime"),
    *("DeferralTime", "LastSuspensionTime", "CumulativeSuspensionTime", "LastVacateTime"),
)
HISTORY_ATTRIBUTES = (*ATTRIBUTES, "RemoteUserCpu", "RemoteSysCpu", "ResidentSetSize_RAW")
USAGE_ATTRIBUTES = (
    *("ClusterId", "ProcId", "JobStatus", "RemoteHost", "RemoteUserCpu", "RemoteSysCpu"),
    *("ResidentSetSize", "ResidentSetSize_RAW", "LastJobLeaseRenewal"),
)

_BY_A_PERSON = re.compile(r"\(by user |condor_rm|OtherJobRemoveRequirements|^$")


def job_id(ad: Ad) -> str:
    """Empty if the ad has none."""
    cluster, process = ad.amount("ClusterId"), ad.amount("ProcId")
    return "" if cluster is None or process is None else f"{cluster}.{process}"


def owner(ad: Ad) -> str:
    return ad.text("Owner") or ad.text("User").partition("@")[0]


def held_word(code: int | None, subcode: int | None = None) -> str:
    """The native state of a held job, from which its obstacle is read."""
    if code is None:
        return "Held"
    return f"Held (code {code}, subcode {subcode})" if subcode else f"Held (code {code})"


def has_started(ad: Ad) -> bool:
    """Ever: a job that was evicted waits again."""
    waits = ad.integer("JobStatus") in (Status.IDLE, Status.HELD, Status.REMOVED)
    return not waits or ad.time("JobStartDate") is not None


def read_job(ad: Ad) -> JobRecord:
    status = ad.integer("JobStatus")
    # A job that was submitted with -spool stays until it is removed, however it ended.
    if status == Status.REMOVED and ad.integer("LastJobStatus") == Status.COMPLETED:
        status = Status.COMPLETED
    state, cause, reason = IN_QUEUE.get(status, State.QUEUED), None, ""
    exit_code = signal = None
    word = WORDS.get(status) or str(status or "")
    if status == Status.HELD:
        reason = ad.text("HoldReason")
        word = held_word(ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode"))
    elif status == Status.IDLE:
        reason = _why_idle(ad)
    elif status == Status.REMOVED:
        state, cause, reason = _removal(ad)
    elif status == Status.COMPLETED and ad.integer("ExitBySignal"):
        state, cause, signal = State.FAILED, Cause.SIGNAL, ad.integer("ExitSignal")
    elif status == Status.COMPLETED:
        exit_code = ad.integer("ExitCode")
        state = State.ENDED if exit_code is None else State.COMPLETED
        if exit_code:
            state, cause = State.FAILED, Cause.EXIT_CODE

    waits = state in (State.QUEUED, State.HELD)
    node = "" if waits else _machine(ad.text("RemoteHost", "LastRemoteHost"))
    site = "" if waits else ad.text(*SITES)
    limits = (ad.amount("AllowedJobDuration"), ad.amount("AllowedExecuteDuration"))
    has_run = state.is_final and has_started(ad)
    peak = ad.amount("ResidentSetSize_RAW", unit=KIBIBYTE)  # 0 if it ended before it was measured
    return JobRecord(
        id=job_id(ad),
        submission_id=str(ad.amount("ClusterId")),
        batch_size=size if (size := ad.amount("TotalSubmitProcs") or 1) > 1 else None,
        name=ad.text("JobBatchName") or posixpath.basename(ad.text("Cmd")),
        user=owner(ad),
        account=ad.text("ProjectName", "AcctGroup"),
        state=state,
        native_state=word,
        reason=reason,
        cause=cause,
        exit_code=exit_code,
        signal=signal,
        restarts=max((ad.amount("NumJobStarts") or 0) - 1, 0),
        nodes=node,
        node_count=1,
        cpus=ad.amount("RequestCpus", "CpusProvisioned"),
        memory_bytes=ad.amount("RequestMemory", "MemoryProvisioned", unit=MEBIBYTE),
        gpus=ad.amount("RequestGPUs"),
        time_limit_seconds=min(filter(None, limits), default=None),
        submitted_at=ad.time("QDate"),
        started_at=None if waits else ad.time("JobCurrentStartDate", "JobStartDate"),
        ended_at=_ended_at(ad) if state.is_final else None,
        suspended_at=ad.time("LastSuspensionTime") if state is State.SUSPENDED else None,
        suspended_seconds=None if waits else _suspended_seconds(ad),
        directory=ad.text("Iwd"),
        site="" if site == "Unknown" else site,
        facts=_facts(ad),
        cpu_seconds=_cpu_seconds(ad) if has_run else None,
        peak_memory_bytes=peak if has_run and peak else None,
    )


def read_usage(ad: Ad) -> StepReading | None:
    """None until the node has first reported on the running job."""
    memory = ad.amount("ResidentSetSize_RAW", "ResidentSetSize", unit=KIBIBYTE)
    node = _machine(ad.text("RemoteHost"))
    if ad.integer("JobStatus") != Status.RUNNING or memory is None or not node:
        return None
    return StepReading(
        job=job_id(ad),
        name="job",
        nodes=(node,),
        cpu_seconds=(ad.number("RemoteUserCpu") or 0) + (ad.number("RemoteSysCpu") or 0),
        memory_bytes=memory,
        clock=ad.number("LastJobLeaseRenewal"),  # renewed by each report from the node
    )


def _why_idle(ad: Ad) -> str:
    """The negotiator's last refusal, unless the job has been matched since."""
    refused_at = ad.integer("LastRejMatchTime") or 0
    if refused_at <= (ad.integer("LastMatchTime") or 0):
        return ""
    if (ad.integer("DeferralTime") or 0) > refused_at:
        return DEFERRED
    return ad.text("LastRejMatchReason").strip()


def _ended_at(ad: Ad) -> datetime | None:
    """A job that was evicted, and removed as it waited again, ran only until its eviction."""
    was_waiting = ad.integer("LastJobStatus") in (Status.IDLE, Status.HELD)
    started_at, vacated_at = ad.time("JobCurrentStartDate"), ad.time("LastVacateTime")
    if was_waiting and started_at and vacated_at and started_at <= vacated_at:
        return vacated_at
    return ad.time("CompletionDate", "EnteredCurrentStatus")


def _suspended_seconds(ad: Ad) -> int | None:
    """HTCondor's sum is over all attempts, and lacks a suspension that ended in a removal."""
    statuses = ad.integer("LastJobStatus"), ad.integer("JobStatus")
    if (ad.amount("NumJobStarts") or 0) > 1 or statuses == (Status.SUSPENDED, Status.REMOVED):
        return None
    return ad.amount("CumulativeSuspensionTime")


def _cpu_seconds(ad: Ad) -> int | None:
    """Of its last run, to which its start and end also belong."""
    user = ad.amount("RemoteUserCpu")
    return None if user is None else user + (ad.amount("RemoteSysCpu") or 0)


def _removal(ad: Ad) -> tuple[State, Cause | None, str]:
    reason = ad.text("RemoveReason")
    if _BY_A_PERSON.search(reason):
        return State.CANCELLED, None, reason
    # A policy removed it. If it was held until then, the hold says what went wrong.
    code = None
    if ad.integer("LastJobStatus") == Status.HELD:
        reason = ad.text("HoldReason", "LastHoldReason") or reason
        code = ad.integer("HoldReasonCode", "LastHoldReasonCode")
    cause = None
    if code in (JOB_DURATION_EXCEEDED, EXECUTE_DURATION_EXCEEDED):
        cause = Cause.TIME_LIMIT
    elif code and "memory" in reason.lower():  # sites' policies give it various codes
        cause = Cause.MEMORY
    elif not ad.amount("NumJobStarts"):
        cause = Cause.NOT_STARTED
    return State.FAILED, cause, reason


def _machine(slot: str) -> str:
    """From slot1_2@node, or slot1_2@glidein_3_4@node."""
    return slot.rpartition("@")[2]


def _facts(ad: Ad) -> Facts:
    disk = ad.amount("RequestDisk", unit=KIBIBYTE)
    facts = (
        ("Duration category", ad.text("JobDurationCategory")),
        ("Disk", format_size(disk) if disk else ""),
        ("Priority", str(ad.integer("JobPrio") or "")),
        ("DAG", str(ad.integer("DAGManJobId") or "")),
    )
    return tuple((label, value) for label, value in facts if value)
