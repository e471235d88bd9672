"""What a job was submitted to LSF with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.lsf import (
    origin,
    units,
)
from scheduler.adapters.lsf.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class LsfOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        known = units.find(self.adapter) if job.memory_bytes else units.UNKNOWN
        return origin.find(Client(self.adapter), job, known)
