"""All that LoadLeveler knows of one job, and why the job waits."""

import re
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.loadleveler import values
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.loadleveler.replies import field
from scheduler.adapters.shared.states import WAITING
from scheduler.model.commands import Reply
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State

_EVALUATIONS = (
    (re.compile(r"\buser\b.*\bmax(imum|jobs|idle|queued|_)", re.IGNORECASE), Obstacle.USER_LIMIT),
    (
        re.compile(r"\b(group|class)\b.*\bmax(imum|jobs|idle|queued|_)", re.IGNORECASE),
        Obstacle.GROUP_LIMIT,
    ),
    (re.compile(r"Not enough resources|is not sufficient"), Obstacle.RESOURCES),
)


class LoadLevelerDetails(JobDetails):
    has_explanations = True
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        client = Client(self.adapter)
        for step in client.find([job.id]).steps:
            # With -x, the step's own schedd answers, and adds what the step has used.
            if attributes := llq.read_attributes(client.ask("llq", "-l", "-x", step.native_id)):
                if job.state not in WAITING:
                    return Details(attributes=attributes)
                return replace(self._why_it_waits(job, step.native_id), attributes=attributes)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")

    def _why_it_waits(self, job: JobRecord, spelling: str) -> Details:
        client = Client(self.adapter)
        details = Details()
        with suppress(Unreachable):
            details = llq.read_evaluation(client.ask("llq", "-s", spelling))
        if self.adapter.obstacle(job) is Obstacle.UNKNOWN:
            details = replace(details, obstacle=_obstacle_in(details.explanation))
        if job.state is State.QUEUED and job.queue:
            with suppress(Unreachable):
                place, among = _place_in_queue(job, client.ask("llq", "-l", "-c", job.queue))
                details = replace(details, place=place, place_among=among)
        return details


def _obstacle_in(evaluation: str) -> Obstacle | None:
    return next((found for pattern, found in _EVALUATIONS if pattern.search(evaluation)), None)


def _place_in_queue(job: JobRecord, reply: Reply) -> tuple[int | None, str]:
    """Return the step's place in its class. The negotiator takes the highest q_sysprio first."""
    idle = []
    for heading, section in llq.sections_of(reply):
        if field(section, "Status") == "Idle":
            priority = field(section, "q_sysprio") or field(section, "System Priority")
            queued = values.moment(field(section, "Queue Date"))
            if not (re.fullmatch(r"-?[0-9]{1,18}", priority) and queued):
                return None, ""
            idle.append((-int(priority), queued, str(read_id(heading))))
    order = [step_id for _, _, step_id in sorted(idle, key=lambda each: each[:2])]
    if job.id not in order:
        return None, ""
    steps = "the 1 step that waits" if len(order) == 1 else f"the {len(order):,} steps that wait"
    return order.index(job.id) + 1, f"{steps} in {job.queue}"
