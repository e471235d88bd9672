"""What a job was submitted to LoadLeveler with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.loadleveler import (
    llsummary,
    origin,
)
from scheduler.adapters.loadleveler.capabilities import long_listings
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class LoadLevelerOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        if section := long_listings.in_queue(Client(self.adapter), job):
            return origin.read(section)
        # To ask for the one job would take its host's domain, which is no longer known.
        history = llsummary.sections_of(
            long_listings.history(Client(self.adapter), job.user, job.submitted_at)
        )
        for step_id, section in reversed(history):
            if str(read_id(step_id)) == job.id:
                return origin.read(section)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")
