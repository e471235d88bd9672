"""What a job was submitted to HTCondor with."""

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.htcondor import (
    origins,
)
from scheduler.adapters.htcondor.capabilities import one_job
from scheduler.adapters.htcondor.client import Pool
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class HTCondorOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        return origins.origin(
            one_job.whole_ad(Pool(self.adapter), job), job.is_range, self.adapter.run
        )
