"""The processes of a job that runs on LSF."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import replies, values
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import bjobs
from scheduler.adapters.shared.capabilities import processes
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class LsfProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return processes.over_ssh(self.adapter.run, *marked_job(Client(self.adapter), job))


def marked_job(client: Client, job: JobRecord) -> processes.MarkedJob:
    entries = replies.entries(client.bjobs(bjobs.USAGE_FIELDS, [job_ids.first_task(job.id)]))
    nodes = values.slots_by_host(entries[0].get("EXEC_HOST", "")) if entries else ()
    if not nodes:
        raise NotFound(f"Job {job.id} is not running.")
    marks = {"LSB_JOBID": job.submission_id}
    if index := job_ids.first_index(job.id):
        marks["LSB_JOBINDEX"] = str(index)
    return processes.MarkedJob(next(iter(nodes)), marks)
