"""A user's usage and fair share on Moab, from their line in `mdiag -f`."""

import re

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.moab.client import Client
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.model.records import Facts

BOUNDS = {"+": "at least ", "-": "at most ", "^": "at most ", "": ""}

_SECTION = re.compile(r"^([A-Z]+)\s*\n-{5,}\s*$", re.MULTILINE)
_PERIOD = re.compile(r"Depth: (\d+) intervals\s+Interval Length: (\S+)")


class MoabFairShare(FairShare):
    adapter: PbsAdapter

    def own_share(self, user: str) -> Facts:
        text = Client(self.adapter).if_allowed("mdiag", "-f")
        parts = _SECTION.split(text)
        users = dict(zip(parts[1::2], parts[2::2], strict=True)).get("USER", "")
        # A star marks a user who is off their target.
        row = rf"^{re.escape(user)}\*? +([0-9.]+) +(?:([0-9.]+)([-+^]?)|-+)"
        if not (match := re.search(row, users, re.MULTILINE)):
            return ()
        facts = [("Your part of the cluster's recent use", f"{match[1]}%")]
        if match[2]:
            facts.append(("Your fair share", f"{BOUNDS[match[3]]}{match[2]}%"))
        if period := _PERIOD.search(text):
            facts.append(("Use is counted over", f"{period[1]} periods of {period[2]}"))
        return tuple(facts)
