"""Reads the jobs that the controller holds, which includes finished ones for a few minutes."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from sys import intern

from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, listing_of
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.slurm import dependencies, values
from scheduler.adapters.slurm.ids import read_id
from scheduler.adapters.slurm.listing import federation
from scheduler.adapters.slurm.replies import Ask, Table, errors_in
from scheduler.adapters.slurm.states import read_status
from scheduler.model.commands import Reply
from scheduler.model.records import JobRecord, Listing
from scheduler.model.states import State

# Linux allows an argument 128 KiB. squeue fetches the whole queue for each batch.
BATCH_SIZE = 10_000
COLUMNS = (
    "JobArrayID",
    "GroupName",
    "State",
    "TimeUsed",
    "StartTime",
    "EndTime",
    "Reason",
    "exit_code",
    "RestartCnt",
    "UserName",
    "Partition",
    "QOS",
    "NodeList",
    "NumNodes",
    "NumCPUs",
    "NumTasks",
    "tres-alloc",
    "tres-per-job",
    "tres-per-node",
    "tres-per-task",
    "TimeLimit",
    "SubmitTime",
    "Dependency",
    "AllocSID",
    # The remaining columns are text that a user has typed.
    "Account",
    "WorkDir",
    "Name",
)
FROM_SCRONTAB = ("Submitted by", "scrontab")
# Every other job has the session of the process that submitted it. Only recent releases have a
# column that says outright which jobs are from scrontab.
_NO_SESSION = "-2"


def listing_table(columns: Sequence[str] = COLUMNS) -> Table:
    return Table(columns, plain=COLUMNS.index("Account"))


def arguments(table: Table) -> list[str]:
    return ["--all", "--states=all", "--noheader", "--noconvert", table.format_argument]


def knows_no_such_job(reply: Reply) -> bool:
    """Tell whether squeue failed only because it does not know the job.

    It fails when asked for one unknown id, but prints nothing when asked for several.
    """
    errors = errors_in(reply)
    return bool(errors) and all("Invalid job id specified" in line for line in errors)


def may_stand_for_tasks(job: JobRecord) -> bool:
    """Tell whether this record may be an array's cancelled tasks, and not a plain job.

    Once its last waiting tasks are cancelled by number, 7_[5-9] is listed as plain 7.
    """
    return job.id == job.submission_id and job.state is State.CANCELLED and not job.started_at


def read_listing(reply: Reply, table: Table) -> Listing:
    # Without the random separator, an unreadable entry reads the same in every poll.
    return listing_of(table.rows(reply), read_job, "|".join)


def read_jobs(ask: Ask, submission_ids: Sequence[str], *options: str) -> Listing:
    """Ask for the jobs that have these ids."""
    table = listing_table()
    chosen = (*arguments(table), *options, f"--jobs={','.join(submission_ids)}")
    reply = ask("squeue", *chosen, timeout=LISTING_TIMEOUT_SECONDS)
    return Listing(()) if knows_no_such_job(reply) else read_listing(reply, table)


def read_job(row: list[str]) -> JobRecord:
    (
        job_id,
        group,
        native_state,
        time_used,
        started,
        ended,
        reason,
        exit_status,
        restart_count,
        user,
        partition,
        qos,
        node_list,
        estimated_nodes,
        cpus,
        tasks,
        tres,
        per_job,
        per_node,
        per_task,
        time_limit,
        submitted,
        dependency,
        session,
        account,
        directory,
        name,
    ) = row
    identity = read_id(job_id)
    nodes = values.optional(node_list)
    restarts = values.number(restart_count) or 0
    if native_state == "PENDING" and reason == "None" and "(unfulfilled)" in dependency:
        reason = "Dependency"  # Slurm itself says so only after its next round
    runs_elsewhere = native_state == federation.REVOKED and bool(values.moment(started))
    has_nodes = bool(nodes) or runs_elsewhere
    status = read_status(native_state, reason, exit_status, has_nodes, restarts > 0)
    node_count, memory_bytes, gpus = values.resources(tres)
    # For a waiting job NumNodes is a guess, and a poor one: 2 for one task with two cores.
    node_count = node_count or values.number(estimated_nodes)
    if gpus is None:
        gpus = (
            values.gpu_count(per_job)
            or values.gpu_count(per_node) * (node_count or 1)
            or values.gpu_count(per_task) * (values.number(tasks) or 1)
        )
    # Until they have happened, both times are estimates. A job cancelled while it waited is
    # given a start time too.
    is_final = status.state.is_final
    has_started = bool(nodes) if is_final else status.state not in WAITING
    # While a requeued job is cleared off its nodes, the present moment is given as its start.
    if native_state == "COMPLETING" and restarts and values.cpu_seconds(time_used) == 0:
        has_started = False
    started_at = values.moment(started) if has_started else None
    suspended_at, suspended_seconds = (
        _suspension(status.state, native_state, started_at, ended, time_used, time_limit)
        if started_at
        else (None, None)
    )
    return JobRecord(
        id=job_id,
        submission_id=identity.submission_id,
        is_range=identity.is_range,
        task_count=identity.task_count,
        name=name,
        # A long queue repeats few of these many times.
        user=intern(user),
        group=intern(group),
        account=intern(values.optional(account)),
        queue=intern(partition),
        qos=intern(values.optional(qos)),
        state=status.state,
        native_state=intern(native_state),
        reason=status.reason,
        cause=status.cause,
        exit_code=status.exit_code,
        signal=status.signal,
        restarts=restarts,
        nodes=nodes if has_started else "",
        node_count=node_count,
        cpus=values.number(cpus),
        memory_bytes=memory_bytes,
        gpus=gpus,
        time_limit_seconds=values.time_limit(time_limit),
        submitted_at=values.moment(submitted),
        started_at=started_at,
        ended_at=values.moment(ended) if is_final else None,
        suspended_at=suspended_at,
        suspended_seconds=suspended_seconds,
        directory=values.optional(directory),
        facts=(FROM_SCRONTAB,) if session == _NO_SESSION else (),
        dependencies=dependencies.read(dependency),
    )


def _suspension(
    state: State, native_state: str, started_at: datetime, ended: str, time_used: str, limit: str
) -> tuple[datetime | None, int | None]:
    """Work out `suspended_at` and `suspended_seconds`, for which squeue has no columns.

    A running job's time used changes every second, but its expected end moves only when it is
    resumed or gets another limit.
    """
    if native_state == "RUNNING":
        return None, values.seconds_beyond(started_at, ended, values.time_limit(limit))
    used = values.cpu_seconds(time_used)
    if state.is_final or native_state == "COMPLETING":
        return None, values.seconds_beyond(started_at, ended, used)
    if native_state == "SUSPENDED" and used is not None:
        return started_at + timedelta(seconds=used), 0
    return None, None
