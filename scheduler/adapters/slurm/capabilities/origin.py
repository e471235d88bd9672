"""What a job was submitted to Slurm with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.slurm import (
    origin,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class SlurmOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        return origin.find(Client(self.adapter).ask, Client(self.adapter).sacct, job)
