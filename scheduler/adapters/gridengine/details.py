"""All that is known of one job, under Grid Engine's own names."""

import re
from collections.abc import Mapping

from scheduler.adapters.gridengine import ids, qacct, values
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse

UNKNOWN = "Following jobs do not exist"
NOT_COLLECTED = "Collecting of scheduler job information is turned off"

# "usage         3:   cpu=00:00:04" is about task 3. Further lines of a value are indented.
_ATTRIBUTE = re.compile(r"^(\w[^:\n]*):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_OF_TASK = re.compile(r"(.*?) +([0-9]+)")
_USED_AGAINST = {"h_rt": "wallclock", "h_cpu": "cpu"} | dict.fromkeys(
    values.MEMORY_RESOURCES, "maxvmem"
)


def read_attributes(text: str, job: JobRecord) -> dict[str, str]:
    """Read `qstat -j`, leaving out what is about an array's other tasks."""
    own_tasks = ids.tasks(job.id.partition(".")[2] or "1")
    attributes: dict[str, str] = {}
    for name, value in _ATTRIBUTE.findall(text[max(text.find("job_number:"), 0) :]):
        if match := _OF_TASK.fullmatch(name):
            if not any(int(match[2]) in each for each in own_tasks):
                continue
            name = match[1]
        attributes.setdefault(name, "\n".join(line.strip() for line in value.splitlines()))
    return attributes


def hard_requests(attributes: Mapping[str, str]) -> str:
    return attributes.get("hard resource_list") or attributes.get("hard_resource_list", "")


def of_queued(attributes: Mapping[str, str], job: JobRecord) -> Details:
    waiting = attributes.get("scheduling info", "")
    if job.started_at or NOT_COLLECTED in waiting:
        waiting = ""
    used = values.resources(attributes.get("usage", ""))
    return Details(
        attributes=tuple(attributes.items()),
        resources=_resources(values.resources(hard_requests(attributes)), used),
        explanation=attributes.get("error reason") or waiting,
    )


def of_ended(attempt: qacct.Attempt) -> Details:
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
