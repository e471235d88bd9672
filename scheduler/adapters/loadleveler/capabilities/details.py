"""All that LoadLeveler knows of one job, and why the job waits."""

from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.loadleveler import (
    llq,
    waiting,
)
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.shared.states import WAITING
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State


class LoadLevelerDetails(JobDetails):
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        for step in Client(self.adapter).find([job.id]).steps:
            # With -x, the step's own schedd answers, and adds what the step has used.
            if attributes := llq.read_attributes(
                Client(self.adapter).ask("llq", "-l", "-x", step.spelling)
            ):
                if job.state not in WAITING:
                    return Details(attributes=attributes)
                return replace(self._why_it_waits(job, step.spelling), attributes=attributes)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")

    def _why_it_waits(self, job: JobRecord, spelling: str) -> Details:
        details = Details()
        with suppress(Unreachable):
            details = llq.read_evaluation(Client(self.adapter).ask("llq", "-s", spelling))
        if self.adapter.obstacle(job) is Obstacle.UNKNOWN:
            details = replace(details, obstacle=waiting.obstacle_in(details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                place, among = waiting.place(
                    job, Client(self.adapter).ask("llq", "-l", "-c", job.queue)
                )
                details = replace(details, place=place, place_among=among)
        return details
