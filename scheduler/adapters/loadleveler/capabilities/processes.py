"""The processes of a job that runs on LoadLeveler."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.loadleveler import (
    llq,
    replies,
)
from scheduler.adapters.loadleveler.capabilities import long_listings
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.shared.capabilities import processes
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class LoadLevelerProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        section = long_listings.in_queue(Client(self.adapter), job)
        if not (hosts := llq.hosts_of(section)):  # in their own order, which job.nodes has lost
            raise NotFound(f"Step {job.id} is not running.")
        marks = {"LOADL_STEP_ID": replies.field(section, "Job Step Id")}
        return processes.read(self.adapter.run(processes.over_ssh(hosts[0], marks)))
