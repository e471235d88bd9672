"""All that Slurm knows of one job: its attributes, why it waits, and behind how many others."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import replies, values, variables
from scheduler.adapters.slurm.capabilities.limits import blocking_limit
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import scontrol, squeue
from scheduler.adapters.slurm.replies import Ask, Table, checked_text
from scheduler.adapters.slurm.states import read_status
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.records import Facts, JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State

ACCOUNTING_COLUMNS = (
    *("JobID", "JobName", "User", "Group", "Account", "Partition", "QOS", "State", "Reason"),
    *("ExitCode", "DerivedExitCode", "Submit", "Eligible", "Start", "End", "Elapsed", "Timelimit"),
    *("Priority", "NodeList", "ReqTRES", "AllocTRES", "Constraints", "TotalCPU", "WorkDir"),
)

_WAITING_COLUMNS = ("JobArrayID", "Reason", "PriorityLong", "StartTime")
_PRIORITY_FACTORS = {
    "A": "time waited",
    "F": "fair share",
    "J": "job size",
    "P": "partition",
    "Q": "QOS",
    "B": "association",
    "S": "site",
    "T": "resources",
    "N": "less nice",
}


class _Row(NamedTuple):
    id: str
    reason: str
    priority: str
    start: str

    @property
    def rank(self) -> tuple[int, int, int]:
        first_task = min((each[0] for each in job_ids.tasks_of(self.id)), default=0)
        return -(values.number(self.priority) or 0), int(job_ids.submission_of(self.id)), first_task

    @property
    def state(self) -> State:
        return read_status("PENDING", self.reason, "", False).state


class SlurmDetails(JobDetails):
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        client = Client(self.adapter)
        # The record of a range is found by any of its tasks.
        tasks = job_ids.tasks_of(job.id)
        shown = f"{job.submission_id}_{tasks[-1][-1]}" if tasks else job.id.partition("_")[0]
        reply = client.ask("scontrol", "show", "job", shown, env=variables.FOR_READING)
        if not squeue.knows_no_such_job(reply):
            details = Details(attributes=_from_controller(replies.checked_text(reply)))
            return _with_why_it_waits(client.ask, job, details) if job.state in WAITING else details
        table = Table(ACCOUNTING_COLUMNS)
        # With --allocations, sacct would not add up the CPU time of the job's steps.
        jobs = f"--jobs={job.submission_id if job.is_range else job.id}"
        reply = client.sacct(
            "--duplicates", *table.sacct_arguments, jobs, env=variables.FOR_READING
        )
        text = "" if replies.has_no_accounting(reply) else replies.checked_text(reply)
        if found := _from_accounting(text, table, job.id):
            return Details(attributes=found)
        raise NotFound("Slurm no longer has a record of this job.")


def _from_controller(text: str) -> Facts:
    """Read `scontrol show job`, which goes on to the other parts of a heterogeneous job."""
    return scontrol.pairs(text[text.find("JobId=") :])


def _from_accounting(text: str, table: Table, job_id: str) -> Facts:
    rows = [row for row in table.delimited_rows(text) if row[0] == job_id]
    return tuple(zip(ACCOUNTING_COLUMNS, rows[-1], strict=True)) if rows else ()


def _with_why_it_waits(ask: Ask, job: JobRecord, details: Details) -> Details:
    """Add the reason, the limit, the priority and the place. Each may fail without the others."""
    attributes = dict(details.attributes)
    reason = job.reason
    with suppress(Unreachable):
        partition = job.queue.partition(",")[0]
        rows = _waiting_in(ask, partition)
        parts = [row for row in rows if job_ids.intersection(row.id, job.id)]
        if own := min(parts, key=lambda row: row.rank, default=None):
            reason = own.reason
            details = _with_place(details, own, rows, partition)
    lines = [f"Reason: {values.optional(reason) or 'none yet'}"]
    if reason.startswith("Dependency"):
        lines.append(f"Dependency: {attributes.get('Dependency', '')}")
    if nodes := values.optional(attributes.get("SchedNodeList", "")):
        lines.append(f"Planned on: {nodes}")
    with suppress(Unreachable):
        lines += blocking_limit.named_by_reason(ask, reason, job, attributes)
    with suppress(Unreachable):
        lines += _priority(ask, attributes.get("JobId", ""))
    return replace(details, explanation="\n".join(lines))


def _waiting_in(ask: Ask, partition: str) -> list[_Row]:
    table = Table(_WAITING_COLUMNS)
    # With --priority, a job that waits in several partitions has its priority in this one.
    chosen = ("--all", "--states=PENDING", "--priority", f"--partition={partition}")
    reply = ask("squeue", *chosen, "--noheader", table.format_argument)
    rows = (_Row(*row) for row in table.rows(reply) if len(row) == len(_WAITING_COLUMNS))
    return [row for row in rows if job_ids.is_id(row.id)]


def _with_place(details: Details, own: _Row, rows: list[_Row], partition: str) -> Details:
    if own.state is not State.HELD:
        details = replace(details, estimated_start=values.moment(own.start))
    if own.state is not State.QUEUED:  # it does not compete yet
        return details
    rank = own.rank
    rivals = [
        (row.rank < rank, job_ids.read_id(row.id).task_count)
        for row in rows
        if row.state is State.QUEUED
    ]
    total = sum(count for _, count in rivals)
    jobs = "the one job that waits its" if total == 1 else f"the {total:,} jobs that wait their"
    place = 1 + sum(count for is_ahead, count in rivals if is_ahead)
    return replace(details, place=place, place_among=f"{jobs} turn in {partition}")


def _priority(ask: Ask, number: str) -> list[str]:
    """Return the lines that break the job's priority down into its factors.

    sprio has nothing on a held job, or where jobs start in the order of their arrival.
    """
    if not number.isdecimal():
        return []
    layout = "|".join(f"%{letter}" for letter in ("r", "Y", *_PRIORITY_FACTORS))
    text = checked_text(ask("sprio", "--noheader", f"--jobs={number}", f"--format={layout}"))
    rows = ([each.strip() for each in line.split("|")] for line in text.splitlines())
    lines = []
    for partition, total, *weights in (
        row for row in rows if len(row) == len(_PRIORITY_FACTORS) + 2
    ):
        named = zip(_PRIORITY_FACTORS.values(), weights, strict=True)
        parts = ", ".join(f"{name} {value}" for name, value in named if value not in ("", "0"))
        lines.append(f"Priority in {partition}: {total}" + (f" ({parts})" if parts else ""))
    return lines
