"""The reservations and plans of Grid Engine."""

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.gridengine import (
    reservations,
)
from scheduler.adapters.gridengine.client import Client
from scheduler.model.reports import Outlook


class GridEngineOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        return reservations.outlook(Client(self.adapter))
