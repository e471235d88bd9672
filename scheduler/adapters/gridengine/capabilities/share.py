"""A user's usage and fair share on Grid Engine."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.gridengine import (
    share,
)
from scheduler.adapters.gridengine.client import Client
from scheduler.model.records import Facts


class GridEngineFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        return share.facts(Client(self.adapter), user)
