"""All that the built-in queue knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse


class LocalDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        entry = Client(self.adapter).ask_about(job, "details")
        return Details(
            attributes=tuple(map(tuple, entry["attributes"])),
            resources=tuple(ResourceUse(**each) for each in entry["resources"]),
            explanation=entry["explanation"],
            estimated_start=replies.moment(entry.get("estimated_start")),
            place=entry.get("place"),
            place_among=entry.get("place_among", ""),
        )
