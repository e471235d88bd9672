"""Turns one job's ClassAd into a record."""

import posixpath
from datetime import datetime

from scheduler.adapters.htcondor.replies import Ad
from scheduler.adapters.htcondor.states import (
    WAITING,
    JobStatus,
    has_started,
    native_state,
    read_status,
)
from scheduler.model.dags import DAG_ID, DAG_NODE, RUNS_A_DAG
from scheduler.model.readings import StepReading
from scheduler.model.records import Facts, JobRecord
from scheduler.model.states import State
from scheduler.notation.quantities import format_size

KIBIBYTE = 1024
MEBIBYTE = 1024**2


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
    "DAGNodeName",
)
HISTORY_ATTRIBUTES = (*ATTRIBUTES, "RemoteUserCpu", "RemoteSysCpu", "ResidentSetSize_RAW")
USAGE_ATTRIBUTES = (
    *("ClusterId", "ProcId", "JobStatus", "RemoteHost", "RemoteUserCpu", "RemoteSysCpu"),
    *("ResidentSetSize", "ResidentSetSize_RAW", "LastJobLeaseRenewal"),
)


def job_id(ad: Ad) -> str:
    """Return the job's id, or an empty string if the ad has none."""
    cluster, process = ad.amount("ClusterId"), ad.amount("ProcId")
    return "" if cluster is None or process is None else f"{cluster}.{process}"


def owner(ad: Ad) -> str:
    return ad.text("Owner") or ad.text("User").partition("@")[0]


def runs_a_dag(ad: Ad) -> bool:
    return posixpath.basename(ad.text("Cmd")) == "condor_dagman"


def read_job(ad: Ad) -> JobRecord:
    status = read_status(ad)
    state = status.state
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
        name=_name(ad),
        user=owner(ad),
        account=ad.text("ProjectName", "AcctGroup"),
        native_state=native_state(ad),
        **status._asdict(),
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
    """Return a running job's usage, or None until its node has first reported on it."""
    memory = ad.amount("ResidentSetSize_RAW", "ResidentSetSize", unit=KIBIBYTE)
    node = _machine(ad.text("RemoteHost"))
    if ad.integer("JobStatus") != JobStatus.RUNNING or memory is None or not node:
        return None
    return StepReading(
        job=job_id(ad),
        name="job",
        nodes=(node,),
        cpu_seconds=(ad.number("RemoteUserCpu") or 0) + (ad.number("RemoteSysCpu") or 0),
        memory_bytes=memory,
        clock=ad.number("LastJobLeaseRenewal"),  # renewed by each report from the node
    )


def _name(ad: Ad) -> str:
    """Return the job's name. All the nodes of a DAG inherit its batch name, so theirs is added."""
    name = ad.text("JobBatchName") or posixpath.basename(ad.text("Cmd"))
    return f"{name}: {node}" if (node := ad.text("DAGNodeName")) else name


def _ended_at(ad: Ad) -> datetime | None:
    """Return when the job ended. One that was removed after an eviction ran only until that."""
    was_waiting = ad.integer("LastJobStatus") in (*WAITING, JobStatus.HELD)
    started_at, vacated_at = ad.time("JobCurrentStartDate"), ad.time("LastVacateTime")
    if was_waiting and started_at and vacated_at and started_at <= vacated_at:
        return vacated_at
    return ad.time("CompletionDate", "EnteredCurrentStatus")


def _suspended_seconds(ad: Ad) -> int | None:
    """Return the time suspended, or None where HTCondor's sum is wrong for this attempt.

    The sum is over all attempts, and lacks a suspension that ended in a removal.
    """
    statuses = ad.integer("LastJobStatus"), ad.integer("JobStatus")
    if (ad.amount("NumJobStarts") or 0) > 1 or statuses == (JobStatus.SUSPENDED, JobStatus.REMOVED):
        return None
    return ad.amount("CumulativeSuspensionTime")


def _cpu_seconds(ad: Ad) -> int | None:
    """Return the CPU time of the job's last attempt, to which its start and end also belong."""
    user = ad.amount("RemoteUserCpu")
    return None if user is None else user + (ad.amount("RemoteSysCpu") or 0)


def _machine(slot: str) -> str:
    """Return the machine in a slot's name, such as slot1_2@node or slot1_2@glidein_3_4@node."""
    return slot.rpartition("@")[2]


def _facts(ad: Ad) -> Facts:
    disk = ad.amount("RequestDisk", unit=KIBIBYTE)
    facts = (
        ("Duration category", ad.text("JobDurationCategory")),
        ("Disk", format_size(disk) if disk else ""),
        ("Priority", str(ad.integer("JobPrio") or "")),
        (DAG_ID, str(ad.integer("DAGManJobId") or "")),
        (DAG_NODE, ad.text("DAGNodeName")),
        RUNS_A_DAG if runs_a_dag(ad) else ("", ""),
    )
    return tuple((label, value) for label, value in facts if value)
