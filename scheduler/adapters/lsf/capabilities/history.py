"""A user's earlier jobs on LSF."""

from dataclasses import replace
from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import bhist
from scheduler.adapters.shared.capabilities.history import PAST_JOBS_TIMEOUT_SECONDS, ended_since
from scheduler.model.records import Listing


class LsfHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        arguments = bhist.arguments_for(user, since)
        reply = client.ask("bhist", *arguments, timeout=PAST_JOBS_TIMEOUT_SECONDS)
        listing = client.listing(bhist.read_past(reply))
        dated = [job for job in listing.jobs if job.ended_at]
        return replace(listing, jobs=ended_since(dated, since))
