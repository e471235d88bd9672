"""A user's earlier jobs on Grid Engine."""

from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.gridengine import ids as job_ids
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qacct, qstat
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS
from scheduler.model.records import Listing


class GridEngineHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        attempts = client.attempts_of_user(user, since)
        # A job that was requeued, or is in an error state, has a record and has not ended.
        in_queue = qstat.listing(client.entries(user, "-xml", "-s", "prs"), {}, {})
        is_queued = job_ids.covered_by(job.id for job in in_queue.jobs)
        ended = [
            job
            for job in qacct.outcomes(attempts, {})
            if (job.ended_at or job.submitted_at or since) >= since and not is_queued(job.id)
        ]
        ended.sort(key=lambda job: job.ended_at or job.submitted_at or since)
        return Listing(tuple(ended[-MAX_PAST_JOBS:]))
