"""What a job was submitted to PBS Pro with."""

from contextlib import suppress

from scheduler.adapters.pbs.capabilities.origin import PbsOrigin, submit_arguments
from scheduler.adapters.pbs.ids import read_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbspro.qstat import WITHOUT_TASKS, jobs_in
from scheduler.model.errors import ClusterError


class PbsProOrigin(PbsOrigin):
    def _as_submitted(self, job: Attributes) -> Attributes:
        task = read_id(job[ID])
        if task.task_index is not None and not submit_arguments(job):
            history = ("-x",) if "history_timestamp" in job or job.get("job_state") == "F" else ()
            with suppress(ClusterError):
                reply = self.adapter.ask("qstat", *history, *WITHOUT_TASKS, task.submission_id)
                return next(iter(jobs_in(reply)), job)
        return job
