"""A user's earlier jobs on Moab."""

from dataclasses import replace
from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.moab import jobs, showq
from scheduler.adapters.moab.client import Client
from scheduler.adapters.moab.showq import number_of
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS, ended_since
from scheduler.model.records import Listing


class MoabHistory(History):
    adapter: PbsAdapter

    def past_jobs(self, user: str, since: datetime) -> Listing:
        """Return the user's jobs as far back as Moab's JOBCPURGETIME reaches."""
        client = Client(self.adapter)
        entries = [each for each in client.completed(user).values() if each.get("User") == user]
        server = showq.server_in(each.id for each in entries)
        # An array's bare number may be listed beside its tasks, whose form then counts.
        records = sorted((jobs.read_job(e, server) for e in entries), key=lambda job: "[" in job.id)
        recent = {
            number_of(job.id): job.submission_id
            for job in records
            if (job.ended_at or since) >= since
        }
        listing = self.adapter.look_up(
            [recent[each] for each in sorted(recent, key=int)[-MAX_PAST_JOBS:]]
        )
        return replace(listing, jobs=ended_since(listing.jobs, since))
