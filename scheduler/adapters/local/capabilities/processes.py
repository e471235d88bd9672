"""The processes of a job that runs on the built-in queue."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.local.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class LocalProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return tuple(Process(**each) for each in Client(self.adapter).ask_about(job, "processes"))
