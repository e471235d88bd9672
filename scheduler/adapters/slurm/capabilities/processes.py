"""The processes of a job that runs on Slurm."""

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.shared.capabilities import processes
from scheduler.adapters.slurm.capabilities.usage import SlurmCommandInJob, process_marks
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process
from scheduler.notation import hostlists


class SlurmProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        in_job = SlurmCommandInJob(self.adapter)
        number, nodes = in_job.ids_on_nodes([job.id]).get(job.id), hostlists.expand(job.nodes)
        if not number or not nodes:
            raise NotFound("The job is not running.")
        argv = processes.argv(process_marks(job.id, number))
        return processes.read(
            self.adapter.run(in_job.command_beside(job.id, number, nodes[:1], argv))
        )
