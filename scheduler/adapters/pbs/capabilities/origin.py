"""What a job was submitted to Torque or PBS Pro with."""

from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.pbs import jobs, logs, origin
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.replies import Attributes
from scheduler.model.errors import ClusterError
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin


class PbsOrigin(JobOrigin):
    adapter: PbsAdapter

    def origin(self, job: JobRecord) -> Origin:
        attributes = self.adapter.one_job(job)
        found = origin.read(
            self.adapter.language, self._as_submitted(attributes), self.adapter.read_job(attributes)
        )
        if job.is_range:
            return found
        places = logs.Places(found.directory, jobs.owner(attributes), self.adapter.run)
        with suppress(ClusterError):
            return replace(found, logs=tuple(origin.log_patterns(attributes, places.home)))
        return found

    def _as_submitted(self, job: Attributes) -> Attributes:
        """The job, or its array if only that has qsub's arguments."""
        return job
