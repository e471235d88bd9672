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
        attributes = self.adapter.one_job(job)
        if not self.adapter.read_job(attributes).nodes or attributes.get("job_state") in (
            "C",
            "F",
            "X",
        ):
            return ()
        command = processes.over_ssh(jobs.hosts(attributes)[0], {"PBS_JOBID": attributes[ID]})
        return processes.read(self.adapter.run(command))
