"""The processes of a job that runs on LoadLeveler."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.loadleveler import replies
from scheduler.adapters.loadleveler.capabilities.origin import section_in_queue
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.shared.capabilities import processes
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class LoadLevelerProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return processes.over_ssh(self.adapter.run, *marked_job(Client(self.adapter), job))


def marked_job(client: Client, job: JobRecord) -> processes.MarkedJob:
    section = section_in_queue(client, job)
    if not (hosts := llq.hosts_of(section)):  # job.nodes has lost their order
        raise NotFound(f"Step {job.id} is not running.")
    return processes.MarkedJob(hosts[0], {"LOADL_STEP_ID": replies.field(section, "Job Step Id")})
