"""The reservations and plans of Moab."""

from datetime import UTC, datetime

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.moab import (
    outlook,
)
from scheduler.adapters.moab.client import Client
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.model.reports import Outlook


class MoabOutlook(ClusterOutlook):
    adapter: PbsAdapter

    def outlook(self) -> Outlook:
        return Outlook(
            openings=outlook.read_openings(
                Client(self.adapter).if_allowed("showbf"), datetime.now(UTC)
            ),
            reservations=outlook.read_reservations(
                Client(self.adapter).if_allowed("showres"), datetime.now(UTC)
            ),
            statistics=outlook.read_statistics(Client(self.adapter).if_allowed("showstats")),
        )
