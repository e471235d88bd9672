"""A user's earlier jobs on the built-in queue."""

from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.records import Listing


class LocalHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        jobs = Client(self.adapter).ask("past", str(max(int(since.timestamp()), 0)), key="jobs")
        return replies.listing([job for job in jobs if job["user"] == user])
