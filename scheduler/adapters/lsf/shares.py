"""A user's slots from busers, and their fair share in each queue or host partition that has it."""

import re

from scheduler.adapters.lsf import values
from scheduler.adapters.lsf.replies import table
from scheduler.model.records import Facts

HEADING = "USER/GROUP"
SLOTS = {"RUN": "Slots in use", "PEND": "Slots waited for", "MAX": "Most slots at once"}

_TREE = re.compile(
    r"^SHARE_INFO_FOR: *(\S+)(.*?)(?=\n *\n|\nSHARE_INFO|\Z)", re.MULTILINE | re.DOTALL
)


def read(user: str, busers: str, trees: str) -> Facts:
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
