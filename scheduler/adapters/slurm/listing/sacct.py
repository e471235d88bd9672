"""Reads from accounting how jobs ended, once the controller has forgotten them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from scheduler.adapters.shared.replies import listing_of
from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.ids import read_id
from scheduler.adapters.slurm.listing.squeue import may_stand_for_tasks
from scheduler.adapters.slurm.replies import Table, checked_text
from scheduler.adapters.slurm.states import read_status
from scheduler.model.records import OTHER_EXIT_CODE, JobRecord, Listing, as_attempts

COLUMNS = (
    "JobID",
    "State",
    "ExitCode",
    "User",
    "Group",
    "Account",
    "Partition",
    "QOS",
    "NodeList",
    "NNodes",
    "NCPUS",
    "AllocTRES",
    "ReqTRES",
    "Timelimit",
    "Submit",
    "Start",
    "End",
    "ElapsedRaw",
    "WorkDir",
    "JobName",
)
# An attempt that ends in one of these states may be followed by another.
INTERRUPTIONS = ("REQUEUED", "PREEMPTED", "NODE_FAIL")
RESIZED = "RESIZING"  # the job went on with other resources, in a row with a new submit time

# Before this release, sacct takes 128 from an exit code of 128 or more.
FIRST_WITH_TRUE_EXIT_CODES = (25, 11)
# Scripts often end with these codes plus 128: after SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL,
# SIGSEGV, SIGPIPE, SIGTERM or SIGXCPU, and with a program's -2 or -1.
_DOUBTFUL_EXIT_CODES = (4, 6, 7, 8, 9, 11, 13, 15, 24, 126, 127)


def read_attempts(client: Client, submission_ids: Sequence[str], *options: str) -> Listing:
    """Return a record for each attempt of each job that has ever had one of the ids."""
    table = Table(COLUMNS)
    jobs = f"--jobs={','.join(submission_ids)}"
    reply = client.sacct("--allocations", "--duplicates", *table.sacct_arguments, *options, jobs)
    return listing_of(table.delimited_rows(checked_text(reply)), record, "|".join)


def with_other_exit_codes(client: Client, jobs: Sequence[JobRecord]) -> tuple[JobRecord, ...]:
    """Note the higher exit code that a job may have had, if this sacct would not show it."""

    def noted(job: JobRecord) -> JobRecord:
        if job.exit_code not in _DOUBTFUL_EXIT_CODES:
            return job
        return replace(job, facts=((OTHER_EXIT_CODE, str(job.exit_code + 128)),))

    has_doubts = any(job.exit_code in _DOUBTFUL_EXIT_CODES for job in jobs)
    if has_doubts and client.release("sacct") < FIRST_WITH_TRUE_EXIT_CODES:
        return tuple(map(noted, jobs))
    return tuple(jobs)


def outcomes(attempts: Iterable[JobRecord], in_queue: Sequence[JobRecord]) -> list[JobRecord]:
    """Return the finished jobs that are not in the queue.

    Accounting lags, and can show a job as running for ever, so only final states are believed.
    """
    newest: dict[str, JobRecord] = {}
    latest_of_submission = {}
    for job in sorted(attempts, key=_submit_order):
        if earlier := newest.get(job.id):
            job = _after(earlier, job)
        newest[job.id] = latest_of_submission[job.submission_id] = job
    for job in in_queue:
        newest.pop(job.id, None)
        latest_of_submission[job.submission_id] = job
    # Such a record and accounting's range are the same tasks under two ids.
    ranges_listed = {job.submission_id for job in in_queue if may_stand_for_tasks(job)}
    return [
        job
        for job in newest.values()
        if job.state.is_final
        and not (job.is_range and job.submission_id in ranges_listed)
        and _belong_together(job, latest_of_submission[job.submission_id])
    ]


def with_earlier_attempts(
    in_queue: Iterable[JobRecord], attempts: Iterable[JobRecord]
) -> list[JobRecord]:
    """Give the requeued jobs that the controller still holds their attempts from accounting."""
    interrupted = defaultdict(list)
    for each in sorted(attempts, key=_submit_order):
        if each.native_state in INTERRUPTIONS:
            interrupted[each.id, each.user].append(each)

    def completed(job: JobRecord) -> JobRecord:
        earlier = [each for each in interrupted[job.id, job.user] if not _is_last(each, job)]
        return replace(job, earlier_attempts=as_attempts(earlier[-job.restarts :]))

    return [completed(job) if job.restarts else job for job in in_queue]


def _is_last(attempt: JobRecord, job: JobRecord) -> bool:
    return job.state.is_final and attempt.submitted_at == job.submitted_at


def _after(earlier: JobRecord, job: JobRecord) -> JobRecord:
    """Join a row of accounting to the row before it, if both are of one job."""
    if earlier.user != job.user or earlier.native_state not in (*INTERRUPTIONS, RESIZED):
        return job
    job = replace(job, earlier_attempts=earlier.earlier_attempts + as_attempts([earlier]))
    if earlier.native_state == RESIZED:
        return replace(job, restarts=earlier.restarts, submitted_at=earlier.submitted_at)
    return replace(job, restarts=earlier.restarts + 1)


def _submit_order(job: JobRecord) -> tuple[float, bool]:
    """Return a key for sorting attempts.

    A requeue sets a new submit time, maybe the same second.
    """
    submitted = job.submitted_at.timestamp() if job.submitted_at else 0
    return submitted, job.native_state not in (*INTERRUPTIONS, RESIZED)


def _belong_together(job: JobRecord, other: JobRecord) -> bool:
    """Tell whether two records are of one submission, and not of two that had the same id."""

    kind, other_kind = (each.id.removeprefix(each.submission_id)[:1] for each in (job, other))
    is_same_kind = kind == other_kind or (kind == "_" and may_stand_for_tasks(other))
    if job.user != other.user or not is_same_kind:
        return False
    if other.restarts or not (job.ended_at and other.submitted_at):
        return True
    return job.submitted_at == other.submitted_at or job.ended_at > other.submitted_at


def record(row: list[str]) -> JobRecord:
    value = dict(zip(COLUMNS, row, strict=True))
    identity = read_id(value["JobID"])
    native_state = value["State"].partition(" ")[0]  # CANCELLED by 1001
    nodes = values.optional(value["NodeList"])
    # sacct's Reason is why the job last waited, not how it ended.
    status = read_status(native_state, "", value["ExitCode"], bool(nodes))
    _, memory_bytes, gpus = values.resources(value["AllocTRES"] or value["ReqTRES"])
    started_at = values.moment(value["Start"]) if nodes else None
    elapsed = values.number(value["ElapsedRaw"])
    return JobRecord(
        id=value["JobID"],
        submission_id=identity.submission_id,
        is_range=identity.is_range,
        task_count=identity.task_count,
        name=value["JobName"],
        user=value["User"],
        group=value["Group"],
        account=value["Account"],
        queue=value["Partition"],
        qos=value["QOS"],
        state=status.state,
        native_state=native_state,
        cause=status.cause,
        exit_code=status.exit_code,
        signal=status.signal,
        nodes=nodes,
        node_count=values.number(value["NNodes"]),
        cpus=values.number(value["NCPUS"]),
        memory_bytes=memory_bytes,
        gpus=gpus or 0,
        time_limit_seconds=values.time_limit(value["Timelimit"]),
        submitted_at=values.moment(value["Submit"]),
        started_at=started_at,
        ended_at=values.moment(value["End"]),
        suspended_seconds=values.seconds_beyond(started_at, value["End"], elapsed),
        directory=value["WorkDir"],
    )
