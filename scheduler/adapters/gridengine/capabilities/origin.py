"""What a job was submitted to Grid Engine with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.gridengine import (
    origin,
)
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.adapters.gridengine.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class GridEngineOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        # An array that is still in the queue also tells about its tasks that have ended.
        attributes = one_job.attributes(
            Client(self.adapter), job, even_if_final=job.id != job.submission_id
        )
        if attributes and attributes.get("owner") == job.user:
            return origin.of_queued(attributes, job)
        return origin.of_ended(one_job.last_attempt(Client(self.adapter), job))
