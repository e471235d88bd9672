"""All that PBS Pro knows of one job, and why the job waits."""

from dataclasses import replace

from scheduler.adapters.pbs.capabilities.details import PbsDetails
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbspro import qstat
from scheduler.adapters.shared.states import WAITING
from scheduler.model.reports import Details


class PbsProDetails(PbsDetails):
    has_start_estimates = True

    def _details(self, job: Attributes) -> Details:
        waits = qstat.read_job(job).state in WAITING  # else the estimate is left from before
        start = job.get("estimated.start_time") or job.get("Execution_Time", "")
        details = super()._details(job)
        return replace(
            details,
            attributes=tuple(
                each for each in details.attributes if each[0] not in qstat.ADDED_ATTRIBUTES
            ),
            estimated_start=qstat.read_time(start) if waits else None,
        )
