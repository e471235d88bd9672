"""PBS Pro's reservations, from pbs_rstat, and the nodes that it has promised to waiting jobs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.pbs import jobs, replies
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.replies import ERRORS, Attributes, unreadable
from scheduler.adapters.pbs.values import read_count, read_duration
from scheduler.adapters.pbspro.qstat import WITHOUT_TASKS, jobs_in, read_time
from scheduler.adapters.shared.capabilities.outlook import outlook_of
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.commands import Reply
from scheduler.model.reports import NodeClaim, Outlook, Reservation

KINDS = {"R": "Advance", "S": "Status", "M": "Maintenance"}  # by the first letter of the id

_NOT_IN_FORCE = re.compile(r"UNCONFIRMED|FINISHED|DELET|NONE")
_VNODE = re.compile(r"[(+]([^:()+\[]+)")


class PbsProOutlook(ClusterOutlook):
    adapter: PbsAdapter

    def outlook(self) -> Outlook:
        plans = _read_reservations(self.adapter.ask("pbs_rstat", "-f"))
        reply = self.adapter.ask("qstat", *WITHOUT_TASKS, timeout=LISTING_TIMEOUT_SECONDS)
        replies.ERRORS.checked_text(reply)
        return replace(plans, claims=(*plans.claims, *_planned_starts(jobs_in(reply))))


def _read_reservations(reply: Reply) -> Outlook:
    """Read the reservations. For a standing reservation, the times are those of the next one."""
    reserved = []
    for block in re.split(r"^Resv ID: ", ERRORS.checked_text(reply), flags=re.MULTILINE)[1:]:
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
        reserved.append((reservation, _hosts(each.get("resv_nodes", ""))))
    return outlook_of(reserved)


def _planned_starts(listed: Iterable[Attributes]) -> Iterator[NodeClaim]:
    for job in listed:
        nodes = _hosts(job.get("estimated.exec_vnode", ""))
        start = read_time(job.get("estimated.start_time", ""))
        if nodes and start and job.get("job_state") == "Q":
            seconds = read_duration(job.get("Resource_List.walltime", ""))
            end = start + timedelta(seconds=seconds) if seconds else None
            yield NodeClaim(nodes=nodes, starts_at=start, ends_at=end)


def _hosts(vnodes: str) -> str:
    """Return the folded hosts of a list such as `(n1:ncpus=8)+(n2[0]:ncpus=4+n2[1]:ncpus=4)`."""
    return jobs.folded(tuple(dict.fromkeys(_VNODE.findall(vnodes))))
