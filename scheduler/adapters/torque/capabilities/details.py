"""All that Torque knows of one job, and why the job waits."""

from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.capabilities.details import PbsDetails
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.torque import qstat
from scheduler.model.dependencies import After
from scheduler.model.errors import ClusterError
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State


class TorqueDetails(PbsDetails):
    def _details(self, job: Attributes) -> Details:
        details, record = super()._details(job), qstat.read_job(job)
        if self.adapter.obstacle(record) is Obstacle.DEPENDENCY:
            with suppress(ClusterError):
                if self._waits_in_vain(record):
                    return replace(details, obstacle=Obstacle.DEPENDENCY_NEVER)
        return details

    def _waits_in_vain(self, job: JobRecord) -> bool:
        """Tell whether the job's dependencies can no longer be met.

        Torque leaves a job held if it waits for an array, or for a job that had already gone wrong.
        """
        others = PbsAdapter.look_up(self.adapter, [each.id for each in job.dependencies]).jobs
        for dependency in job.dependencies:
            states = {
                each.state for each in others if dependency.id in (each.id, each.submission_id)
            }
            if dependency.after is After.SUCCESS and states & {State.FAILED, State.CANCELLED}:
                return True
            if dependency.after is After.FAILURE and states == {State.COMPLETED}:
                return True
        return False
