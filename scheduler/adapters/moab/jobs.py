"""Adds what Moab knows to Torque's records, and makes records of the jobs that only Moab has."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.moab import checkjob
from scheduler.adapters.moab.showq import ACTIVE, BLOCKED, COMPLETED, ELIGIBLE, Entry
from scheduler.adapters.pbs.ids import read_target, short_id
from scheduler.adapters.pbs.jobs import FIRST_NODE, ID
from scheduler.adapters.pbs.values import read_count
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.torque import qstat
from scheduler.adapters.torque.states import DELETED
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State

NOT_FREE_TO_START = ("H", "W")  # Torque's letters
TORQUE_NAMES = {
    "JobName": "Job_Name",
    "User": "Job_Owner",
    "Group": "egroup",
    "Account": "Account_Name",
    "Class": "queue",
    "QOS": "Resource_List.qos",
    "ReqProcs": "Resource_List.procs",
    "ReqNodes": "Resource_List.nodect",
    "ReqAWDuration": "Resource_List.walltime",
    "AWDuration": "resources_used.walltime",
    "StatPSUtl": "resources_used.cput",
    "SubmissionTime": "ctime",
    "StartTime": "start_time",
    "CompletionTime": "comp_time",
}

_CODE = re.compile(r"(CNCLD)?\(?(-?[0-9]{1,9})?\)?")


def unfolded(records: Iterable[JobRecord]) -> Iterator[JobRecord]:
    """Split ranges into tasks, since tasks that wait alike in Torque may differ in Moab."""
    for record in records:
        array, ranges = read_target(record.id)
        if not ranges:
            yield record
        for index in (index for each in ranges for index in each):
            yield replace(record, id=array.task(index), is_range=False, task_count=1)


def merged(job: JobRecord, entry: Entry, checked_reason: str) -> JobRecord:
    """Add Moab's entry to Torque's record.

    Moab hears of a start, an end or a hold a cycle later, so Torque is believed about those.
    """
    if job.state.is_final:
        return job
    # Either may give the outcome, which must not seem to be that of an earlier job with this id.
    times = (job.submitted_at, _time(entry, "SubmissionTime"))
    submitted_at = min(filter(None, times), default=None)
    qos = entry.get("QOS") or job.qos
    if (submitted_at, qos) != (job.submitted_at, job.qos):
        job = replace(job, submitted_at=submitted_at, qos=qos)
    word = entry.get("State") or job.native_state
    if job.state not in WAITING:
        if entry.section != ACTIVE:
            return job
        return replace(job, state=_active(word, job.state), native_state=word)
    if job.native_state in NOT_FREE_TO_START:
        # Torque also tells a dependency from a hold, which Moab does not.
        return replace(job, native_state=word) if entry.section == BLOCKED else job
    if entry.section == ACTIVE:
        started_at = _time(entry, "StartTime")
        state = _active(word, State.RUNNING)
        return replace(job, state=state, native_state=word, reason="", started_at=started_at)
    if entry.section == ELIGIBLE:
        return replace(job, state=State.QUEUED, native_state=word, reason="")
    if entry.section == BLOCKED:
        reason = checkjob.without_changing_parts(entry.get("BlockReason"))
        if not reason and word not in checkjob.SELF_EXPLAINING:
            reason = checked_reason  # which may be that of another task of its array
        return replace(
            job,
            state=State.HELD if word.endswith("Hold") else State.BLOCKED,
            native_state=word,
            reason=reason or ("" if word == "Idle" else word),
        )
    return job


def read_job(entry: Entry, server: str) -> JobRecord:
    """Read an entry as a Torque job, whose exit status Moab passes on.

    The record of an unfinished job still needs `merged`.
    """
    attributes = {
        theirs: entry.get(ours)
        for ours, theirs in TORQUE_NAMES.items()
        if entry.get(ours) not in ("", "0")
    }
    attributes[ID] = entry.id if entry.id != short_id(entry.id) else entry.id + server
    is_over = entry.section == COMPLETED
    attributes["job_state"] = "C" if is_over else "Q"
    if is_over and (status := _exit_status(entry)):
        attributes["exit_status"] = status
    job = replace(qstat.read_job(attributes), native_state=entry.get("State"))
    if is_over and entry.get("State") == "Vacated" and job.cause in (None, Cause.SIGNAL):
        job = replace(job, state=State.FAILED, cause=Cause.NODE, exit_code=None)
    # showq names only a job's first node.
    if host := entry.get("MasterHost"):
        if read_count(entry.get("ReqNodes") or entry.get("ReqProcs")) == 1:
            return replace(job, nodes=host, node_count=1)
        return replace(job, facts=((FIRST_NODE, host),))
    return job


def _active(word: str, otherwise: State) -> State:
    return State.SUSPENDED if word == "Suspended" else otherwise


def _exit_status(entry: Entry) -> str:
    """Read 3, CNCLD or CNCLD(271) as Torque's exit status. Moab cancels an overdue job too."""
    match = _CODE.fullmatch(entry.get("CompletionCode"))
    is_cancelled, code = match.groups("") if match else ("", "")
    if (is_cancelled or entry.get("State") == "Removed") and not code.startswith("-"):
        return str(DELETED)
    return code


def _time(entry: Entry, name: str) -> datetime | None:
    seconds = read_count(entry.get(name))
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
