"""All that the built-in queue knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details


class LocalDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        return replies.details(Client(self.adapter).ask_about(job, "details"))
