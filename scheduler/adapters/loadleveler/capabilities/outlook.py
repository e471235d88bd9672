"""The reservations and plans of LoadLeveler."""

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.loadleveler import (
    llqres,
)
from scheduler.adapters.loadleveler.client import Client
from scheduler.model.reports import Outlook


class LoadLevelerOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        return llqres.read(Client(self.adapter).ask("llqres", "-l"))
