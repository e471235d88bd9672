"""All that Grid Engine knows of one job, under Grid Engine's own names."""

from collections.abc import Mapping

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.gridengine import values
from scheduler.adapters.gridengine.capabilities import one_job, why_waiting
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qacct
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse
from scheduler.model.states import State

NOT_COLLECTED = "Collecting of scheduler job information is turned off"

_USED_AGAINST = {"h_rt": "wallclock", "h_cpu": "cpu"} | dict.fromkeys(
    values.MEMORY_RESOURCES, "maxvmem"
)


class GridEngineDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        client = Client(self.adapter)
        if not (attributes := one_job.attributes(client, job)):
            return _from_accounting(one_job.last_attempt(client, job))
        found = _from_qstat(attributes, job)
        return why_waiting.with_analysis(client, job, found) if job.state is State.QUEUED else found


def _from_qstat(attributes: Mapping[str, str], job: JobRecord) -> Details:
    waiting = attributes.get("scheduling info", "")
    if job.started_at or NOT_COLLECTED in waiting:
        waiting = ""
    used = values.resources(attributes.get("usage", ""))
    return Details(
        attributes=tuple(attributes.items()),
        resources=_resources(values.resources(one_job.hard_requests(attributes)), used),
        explanation=attributes.get("error reason") or waiting,
    )


def _from_accounting(attempt: qacct.Attempt) -> Details:
    used = {name: attempt[name] for name in ("cpu", "maxvmem") if name in attempt}
    used["wallclock"] = attempt.get("ru_wallclock", "")
    return Details(
        attributes=tuple(attempt.items()), resources=_resources(qacct.requests(attempt), used)
    )


def _resources(requests: Mapping[str, str], used: Mapping[str, str]) -> tuple[ResourceUse, ...]:
    rows = [
        ResourceUse(
            name=name,
            requested=f"{value} a slot" if name in values.MEMORY_RESOURCES else value,
            used=used.get(_USED_AGAINST.get(name, ""), ""),
        )
        for name, value in requests.items()
    ]
    shown = {_USED_AGAINST.get(name) for name in requests}
    others = [name for name in ("wallclock", "cpu", "maxvmem") if name not in shown]
    return (*rows, *(ResourceUse(name=name, used=used[name]) for name in others if used.get(name)))
