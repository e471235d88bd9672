"""All that LSF knows of one job, and why the job waits."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.lsf import details as job_details
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import (
    obstacles,
    replies,
)
from scheduler.adapters.lsf.client import Client
from scheduler.model.dependencies import After
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State


class LsfDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        job_id = job_ids.first_task(job.id)
        entries = replies.entries(Client(self.adapter).bjobs(job_details.FIELDS, [job_id]))
        if not entries or "ERROR" in entries[0]:
            raise NotFound(f"LSF no longer knows job {job.id}.")
        now = datetime.now(UTC)
        details = job_details.read(entries[0], "", now)
        if not job_details.is_waiting(entries[0]):
            return details
        with suppress(Unreachable):
            long_form = Client(self.adapter).if_allowed("bjobs", "-l", "-p", job_id)
            details = job_details.read(entries[0], long_form, now)
        with suppress(Unreachable):
            details = replace(details, obstacle=self._finer_obstacle(job, details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                queue = replies.entries(
                    Client(self.adapter).bjobs(job_details.PLACE_FIELDS, ("-q", job.queue))
                )
                place, among = job_details.place(job, queue)
                details = replace(details, place=place, place_among=among)
        return details

    def _finer_obstacle(self, job: JobRecord, explanation: str) -> Obstacle | None:
        listed = self.adapter.obstacle(job)
        if listed is Obstacle.UNKNOWN:
            found = obstacles.of_reasons(explanation)
            return None if found is listed else found
        # LSF does not see that a job which waits for the failure of another waits in vain.
        to_fail = [each.id for each in job.dependencies if each.after is After.FAILURE]
        if listed is Obstacle.DEPENDENCY and to_fail:
            others = self.adapter.look_up(to_fail).jobs
            may_fail = {each.submission_id for each in others if each.state is not State.COMPLETED}
            if any(each.submission_id not in may_fail for each in others):
                return Obstacle.DEPENDENCY_NEVER
        return None
