"""Slurm's reservations, and the nodes that its backfill scheduler has planned for jobs."""

from dataclasses import replace
from datetime import timedelta

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.shared.capabilities.outlook import outlook_of
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import scontrol
from scheduler.adapters.slurm.replies import Ask, Table, checked_text
from scheduler.model.reports import NodeClaim, Outlook, Reservation

_PLAN_COLUMNS = ("SchedNodes", "StartTime", "TimeLimit")


class SlurmOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        ask = Client(self.adapter).ask
        text = checked_text(ask("scontrol", "show", "reservation"))
        reserved = []
        for entry in text.split("ReservationName=")[1:]:
            found = dict(scontrol.pairs(f"ReservationName={entry}"))
            reserved.append((_reservation(found), values.optional(found.get("Nodes", ""))))
        outlook = outlook_of(reserved)
        return replace(outlook, claims=(*outlook.claims, *_planned(ask)))


def _reservation(found: dict[str, str]) -> Reservation:
    flags = values.optional(found.get("Flags", ""))
    return Reservation(
        name=found["ReservationName"],
        kind=flags,
        starts_at=values.moment(found.get("StartTime", "")),
        ends_at=values.moment(found.get("EndTime", "")),
        nodes=values.number(found.get("NodeCnt", "")) or None,
        cpus=values.number(values.amounts(found.get("TRES", "")).get("cpu", "")),
        is_maintenance="MAINT" in flags.split(","),
    )


def _planned(ask: Ask) -> list[NodeClaim]:
    """Return the nodes that are promised to waiting jobs.

    Backfill plans only the first few hundred jobs, so nearly all rows are the same few.
    """
    table = Table(_PLAN_COLUMNS)
    arguments = ("--all", "--states=PENDING", "--noheader", table.format_argument)
    reply = ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
    rows = (row for row in table.rows(reply) if len(row) == len(_PLAN_COLUMNS))
    claims = []
    for nodes, start, limit in sorted({tuple(row) for row in rows if values.optional(row[0])}):
        if starts_at := values.moment(start):
            seconds = values.time_limit(limit)
            ends_at = starts_at + timedelta(seconds=seconds) if seconds else None
            claims.append(NodeClaim(nodes=nodes, starts_at=starts_at, ends_at=ends_at))
    return claims
