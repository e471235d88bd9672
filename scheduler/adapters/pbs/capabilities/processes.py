"""The processes of a job that runs on Torque or PBS Pro."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.shared.capabilities import processes
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process


class PbsProcesses(Processes):
    adapter: PbsAdapter

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        marked = marked_job(self.adapter, job)
        return processes.over_ssh(self.adapter.run, *marked) if marked else ()


def marked_job(adapter: PbsAdapter, job: JobRecord) -> processes.MarkedJob | None:
    """Return where and how to find the job's processes, or None if it is not running."""
    attributes = adapter.one_job(job)
    has_ended = attributes.get("job_state") in ("C", "F", "X")
    if has_ended or not adapter.read_job(attributes).nodes:
        return None
    return processes.MarkedJob(jobs.hosts(attributes)[0], {"PBS_JOBID": attributes[ID]})
