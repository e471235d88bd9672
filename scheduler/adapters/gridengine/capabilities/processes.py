"""The processes of a job that runs on Grid Engine."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.adapters.shared.capabilities import processes
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class GridEngineProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        return processes.over_ssh(self.adapter.run, *marked_job(job))


def marked_job(job: JobRecord) -> processes.MarkedJob:
    if not (host := one_job.master_host(job)):
        raise NotFound(f"Job {job.id} is not running.")
    task = job.id.partition(".")[2] or "undefined"
    return processes.MarkedJob(host, {"JOB_ID": job.submission_id, "SGE_TASK_ID": task})
