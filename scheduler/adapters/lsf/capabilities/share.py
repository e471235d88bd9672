"""A user's slots on LSF, and their fair share in each queue or host partition that has one."""

import re

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.lsf import replies, values
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.replies import table
from scheduler.model.records import Facts

HEADING = "USER/GROUP"
SLOTS = {"RUN": "Slots in use", "PEND": "Slots waited for", "MAX": "Most slots at once"}

_TREE = re.compile(
    r"^SHARE_INFO_FOR: *(\S+)(.*?)(?=\n *\n|\nSHARE_INFO|\Z)", re.MULTILINE | re.DOTALL
)


class LsfFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        client = Client(self.adapter)
        slots = replies.ERRORS.checked_text(client.ask("busers", user))
        trees = (client.if_allowed(program, "-r") for program in ("bqueues", "bhpart"))
        return _read_share(user, slots, "\n".join(trees))


def _read_share(user: str, busers: str, trees: str) -> Facts:
    facts = [
        (label, row[column])
        for row in table(busers, HEADING)[:1]
        for column, label in SLOTS.items()
        if values.count(row.get(column, "")) is not None
    ]
    for place, text in _TREE.findall(trees):
        rows = table(text, HEADING)
        for row in rows:
            if (
                row[HEADING] == user
                and (priority := values.number(row.get("PRIORITY", ""))) is not None
            ):
                ahead = sum(
                    (values.number(each.get("PRIORITY", "")) or 0) > priority for each in rows
                )
                words = f"priority {row['PRIORITY']}, which is number {ahead + 1} of {len(rows)}"
                if (used := values.number(row.get("CPU_TIME", ""))) is not None:
                    words += f", after {used / 3600:,.1f} recent CPU hours"
                facts.append((f"Fair share in {place.rstrip('/')}", words))
    return tuple(facts)
