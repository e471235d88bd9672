"""A user's earlier jobs on HTCondor."""

from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.listing import batches
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS
from scheduler.model.records import Listing


class HTCondorHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        own = ("-constraint", job_ids.owned_by(user))
        # Without the queue, the rest of a batch that is under way would pass for removed.
        factories, queue = (client.queue("-factory", *own), client.queue(*own))
        history = client.history((*own, "-limit", str(MAX_PAST_JOBS)), since)
        listing = batches.listing(factories, queue, history)
        since = since.replace(microsecond=0)
        recent = {
            job.submission_id for job in listing.jobs if job.ended_at and job.ended_at >= since
        }
        # Tasks that were removed before they were made have no time of their own.
        ended = (job for job in listing.jobs if job.state.is_final and job.submission_id in recent)
        found = tuple(job for job in ended if (job.ended_at or since) >= since)
        return Listing(found, listing.unreadable)
