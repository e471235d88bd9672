"""What a job was submitted to the built-in queue with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.local.client import Client
from scheduler.adapters.local.origin import read_origin
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class LocalOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        return read_origin(job, Client(self.adapter).ask_about(job, "origin"))
