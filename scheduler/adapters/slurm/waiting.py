"""Why a job waits, behind how many others, and until when."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import limits, values
from scheduler.adapters.slurm.replies import Ask, Table, checked_text
from scheduler.adapters.slurm.states import read_status
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State

_COLUMNS = ("JobArrayID", "Reason", "PriorityLong", "StartTime")
_PARTS = {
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


def analysed(ask: Ask, job: JobRecord, details: Details) -> Details:
    """With all that can be found out. Each part may fail without the others."""
    attributes = dict(details.attributes)
    reason = job.reason
    with suppress(Unreachable):
        partition = job.queue.partition(",")[0]
        rows = _waiting_in(ask, partition)
        parts = [row for row in rows if job_ids.cut(row.id, job.id)]
        if own := min(parts, key=lambda row: row.rank, default=None):
            reason = own.reason
            details = _placed(details, own, rows, partition)
    lines = [f"Reason: {values.optional(reason) or 'none yet'}"]
    if reason.startswith("Dependency"):
        lines.append(f"Dependency: {attributes.get('Dependency', '')}")
    if nodes := values.optional(attributes.get("SchedNodeList", "")):
        lines.append(f"Planned on: {nodes}")
    with suppress(Unreachable):
        lines += limits.behind(ask, reason, job, attributes)
    with suppress(Unreachable):
        lines += _priority(ask, attributes.get("JobId", ""))
    return replace(details, explanation="\n".join(lines))


def _waiting_in(ask: Ask, partition: str) -> list[_Row]:
    table = Table(_COLUMNS)
    # With --priority, a job that waits in several partitions has its priority in this one.
    chosen = ("--all", "--states=PENDING", "--priority", f"--partition={partition}")
    text = checked_text(ask("squeue", *chosen, "--noheader", table.format_argument))
    rows = (_Row(*row) for row in table.rows(text) if len(row) == len(_COLUMNS))
    return [row for row in rows if job_ids.is_id(row.id)]


def _placed(details: Details, own: _Row, rows: list[_Row], partition: str) -> Details:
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
    """sprio has nothing on a held job, or where jobs start in the order of their arrival."""
    if not number.isdecimal():
        return []
    layout = "|".join(f"%{letter}" for letter in ("r", "Y", *_PARTS))
    text = checked_text(ask("sprio", "--noheader", f"--jobs={number}", f"--format={layout}"))
    rows = ([each.strip() for each in line.split("|")] for line in text.splitlines())
    lines = []
    for partition, total, *weights in (row for row in rows if len(row) == len(_PARTS) + 2):
        named = zip(_PARTS.values(), weights, strict=True)
        parts = ", ".join(f"{name} {value}" for name, value in named if value not in ("", "0"))
        lines.append(f"Priority in {partition}: {total}" + (f" ({parts})" if parts else ""))
    return lines
