"""All that Moab knows of one job, and why the job waits."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.moab import checkjob, obstacles, showq
from scheduler.adapters.moab.client import Client
from scheduler.adapters.pbs.ids import read_target, short_id
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.torque.capabilities.details import TorqueDetails
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details


class MoabDetails(TorqueDetails):
    has_start_estimates = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        client = Client(self.adapter)
        array, tasks = read_target(job.id)
        moab_id = short_id(array.task(tasks[0][0]) if tasks else job.id)
        try:
            details = super().details(job)
        except NotFound:
            if report := client.if_allowed("checkjob", moab_id):
                return self._with_prospects(Details(), report, job, moab_id)
            raise
        if job.state not in WAITING:
            return details
        try:
            report = client.if_allowed("checkjob", moab_id)
        except Unreachable as problem:  # which is itself why the job does not start
            return replace(details, explanation=_paragraphs(details.explanation, str(problem)))
        return self._with_prospects(details, report, job, moab_id)

    def _with_prospects(
        self, details: Details, report: str, job: JobRecord, moab_id: str
    ) -> Details:
        client = Client(self.adapter)
        if job.state not in WAITING:
            return details
        details = replace(details, explanation=_paragraphs(details.explanation, report))
        finer = obstacles.REASONS.look_up(checkjob.read_reason(report))
        if finer is not Obstacle.UNKNOWN and not details.obstacle:
            details = replace(details, obstacle=finer)
        with suppress(Unreachable):
            start = checkjob.read_start(client.if_allowed("showstart", moab_id), datetime.now(UTC))
            details = replace(details, estimated_start=start)
        with suppress(Unreachable):
            place, among = showq.place_of(moab_id, client.queue())
            obstacle = details.obstacle or (Obstacle.RESOURCES if place == 1 else None)
            details = replace(details, place=place, place_among=among, obstacle=obstacle)
        return details


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
