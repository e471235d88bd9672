"""A user's usage and fair share on Moab."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.moab import (
    share,
)
from scheduler.adapters.moab.client import Client
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.model.records import Facts


class MoabFairShare(FairShare):
    adapter: PbsAdapter

    def own_share(self, user: str) -> Facts:
        return share.read_share(Client(self.adapter).if_allowed("mdiag", "-f"), user)
