"""All that Torque or PBS Pro knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.replies import Attributes
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details


class PbsDetails(JobDetails):
    adapter: PbsAdapter
    has_resource_use = True
    has_explanations = True

    def details(self, job: JobRecord) -> Details:
        return self._details(self.adapter.one_job(job))

    def _details(self, job: Attributes) -> Details:
        return Details(
            attributes=jobs.shown_attributes(job),
            resources=jobs.resource_use(job),
            explanation=jobs.explanation(job, self.adapter.read_job(job)),
        )
