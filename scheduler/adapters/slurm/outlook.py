"""Reservations, and the nodes that the backfill scheduler has planned for waiting jobs."""

from datetime import timedelta

from scheduler.adapters.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.slurm import attributes, fields
from scheduler.adapters.slurm.replies import Ask, Table, checked_text
from scheduler.model.reports import Claim, Outlook, Reservation

_PLAN_COLUMNS = ("SchedNodes", "StartTime", "TimeLimit")


def read(ask: Ask) -> Outlook:
    reservations = []
    claims = []
    for entry in checked_text(ask("scontrol", "show", "reservation")).split("ReservationName=")[1:]:
        found = dict(attributes.pairs(f"ReservationName={entry}"))
        reservation = _reservation(found)
        reservations.append(reservation)
        if (nodes := fields.optional(found.get("Nodes", ""))) and reservation.starts_at:
            claims.append(
                Claim(nodes=nodes, starts_at=reservation.starts_at, ends_at=reservation.ends_at)
            )
    return Outlook(claims=(*claims, *_planned(ask)), reservations=tuple(reservations))


def _reservation(found: dict[str, str]) -> Reservation:
    flags = fields.optional(found.get("Flags", ""))
    return Reservation(
        name=found["ReservationName"],
        kind=flags,
        starts_at=fields.moment(found.get("StartTime", "")),
        ends_at=fields.moment(found.get("EndTime", "")),
        nodes=fields.number(found.get("NodeCnt", "")) or None,
        cpus=fields.number(fields.amounts(found.get("TRES", "")).get("cpu", "")),
        is_maintenance="MAINT" in flags.split(","),
    )


def _planned(ask: Ask) -> list[Claim]:
    """Backfill plans only the first few hundred jobs, so nearly all rows are the same few."""
    table = Table(_PLAN_COLUMNS)
    arguments = ("--all", "--states=PENDING", "--noheader", table.format_argument)
    text = checked_text(ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS))
    rows = (row for row in table.rows(text) if len(row) == len(_PLAN_COLUMNS))
    claims = []
    for nodes, start, limit in sorted({tuple(row) for row in rows if fields.optional(row[0])}):
        if starts_at := fields.moment(start):
            seconds = fields.time_limit(limit)
            ends_at = starts_at + timedelta(seconds=seconds) if seconds else None
            claims.append(Claim(nodes=nodes, starts_at=starts_at, ends_at=ends_at))
    return claims
