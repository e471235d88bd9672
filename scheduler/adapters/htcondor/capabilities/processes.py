"""The processes of a job that runs on HTCondor."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.htcondor import (
    inside,
)
from scheduler.adapters.htcondor.client import Pool
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class HTCondorProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return inside.processes(Pool(self.adapter), job.id)
