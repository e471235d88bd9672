"""All that Grid Engine knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.gridengine import (
    details,
    waiting,
)
from scheduler.adapters.gridengine.capabilities import one_job
from scheduler.adapters.gridengine.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State


class GridEngineDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        if not (attributes := one_job.attributes(Client(self.adapter), job)):
            return details.of_ended(one_job.last_attempt(Client(self.adapter), job))
        found = details.of_queued(attributes, job)
        return (
            waiting.analysed(Client(self.adapter), job, found)
            if job.state is State.QUEUED
            else found
        )
