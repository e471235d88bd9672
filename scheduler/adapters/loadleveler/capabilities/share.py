"""A user's usage and fair share on LoadLeveler."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.loadleveler.capabilities import llsummary
from scheduler.adapters.loadleveler.client import Client
from scheduler.model.records import Facts


class LoadLevelerFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        return llsummary.read_totals(Client(self.adapter).ask("llsummary", "-u", user))
