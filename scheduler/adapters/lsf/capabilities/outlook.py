"""The reservations and plans of LSF."""

from datetime import UTC, datetime

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.lsf import (
    reservations,
)
from scheduler.adapters.lsf.client import Client
from scheduler.model.reports import Outlook


class LsfOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        return reservations.read(Client(self.adapter).ask("brsvs", "-l"), datetime.now(UTC))
