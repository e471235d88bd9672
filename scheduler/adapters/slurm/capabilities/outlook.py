"""The reservations and plans of Slurm."""

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.slurm import (
    outlook,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.reports import Outlook


class SlurmOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        return outlook.read(Client(self.adapter).ask)
