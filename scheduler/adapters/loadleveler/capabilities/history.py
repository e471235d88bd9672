"""A user's earlier jobs on LoadLeveler."""

from dataclasses import replace
from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.loadleveler.capabilities import llsummary
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.listing import dependencies
from scheduler.adapters.shared.capabilities.history import ended_since
from scheduler.model.records import Listing


class LoadLevelerHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        listing = dependencies.with_dependencies(
            llsummary.read_listing(llsummary.long_listing(client, user, since))
        )
        dated = [job for job in listing.jobs if job.ended_at]
        return replace(listing, jobs=ended_since(dated, since))
