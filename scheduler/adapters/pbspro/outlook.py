"""Reservations from pbs_rstat, and the nodes that the scheduler has promised to waiting jobs."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.replies import Attributes, checked_text, unreadable
from scheduler.adapters.pbs.values import read_count, read_duration
from scheduler.adapters.pbspro.qstat import read_time
from scheduler.model.commands import Reply
from scheduler.model.reports import Claim, Outlook, Reservation

KINDS = {"R": "Advance", "S": "Standing", "M": "Maintenance"}  # by the first letter of the id

_NOT_IN_FORCE = re.compile(r"UNCONFIRMED|FINISHED|DELET|NONE")
_VNODE = re.compile(r"[(+]([^:()+\[]+)")


def read_reservations(reply: Reply) -> Outlook:
    """Of a standing reservation, its next occurrence."""
    reservations, claims = [], []
    for block in re.split(r"^Resv ID: ", checked_text(reply), flags=re.MULTILINE)[1:]:
        resv_id, *lines = block.splitlines()
        each = dict(line.partition(" = ")[::2] for line in lines)
        if "reserve_state" not in each:
            raise unreadable(reply)
        if _NOT_IN_FORCE.search(each["reserve_state"]):
            continue
        name = each.get("Reserve_Name", "NULL")
        reservation = Reservation(
            name=resv_id if name == "NULL" else name,
            kind=KINDS.get(resv_id[:1], ""),
            starts_at=read_time(each.get("reserve_start", "")),
            ends_at=read_time(each.get("reserve_end", "")),
            nodes=read_count(each.get("Resource_List.nodect", "")),
            cpus=read_count(each.get("Resource_List.ncpus", "")),
            is_maintenance=resv_id.startswith("M"),
        )
        reservations.append(reservation)
        if (nodes := _hosts(each.get("resv_nodes", ""))) and (start := reservation.starts_at):
            claims.append(Claim(nodes=nodes, starts_at=start, ends_at=reservation.ends_at))
    return Outlook(reservations=tuple(reservations), claims=tuple(claims))


def claims_of(listed: Iterable[Attributes]) -> Iterator[Claim]:
    for job in listed:
        nodes = _hosts(job.get("estimated.exec_vnode", ""))
        start = read_time(job.get("estimated.start_time", ""))
        if nodes and start and job.get("job_state") == "Q":
            seconds = read_duration(job.get("Resource_List.walltime", ""))
            end = start + timedelta(seconds=seconds) if seconds else None
            yield Claim(nodes=nodes, starts_at=start, ends_at=end)


def _hosts(vnodes: str) -> str:
    """From `(n1:ncpus=8)+(n2[0]:ncpus=4+n2[1]:ncpus=4)`."""
    return jobs.folded(tuple(dict.fromkeys(_VNODE.findall(vnodes))))
