"""Reads the runner's JSON."""

import json
from datetime import UTC, datetime
from typing import Any

from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Unreachable
from scheduler.model.readings import Curve
from scheduler.model.records import JobRecord, Listing, Sample
from scheduler.model.reports import Details, ResourceUse
from scheduler.model.states import Cause, State


def answer(reply: Reply, key: str) -> Any:
    if reply.exit_code != 0:
        raise Unreachable(reply.complaint)
    try:
        # The answer is the last line: a login's profile may have printed others.
        return json.loads(reply.text.splitlines()[-1])[key]
    except (ValueError, LookupError, TypeError) as error:
        raise Unreachable(f"The queue's answer cannot be read: {reply.complaint}") from error


def listing(entries: list[Any]) -> Listing:
    jobs = []
    unreadable = []
    for entry in entries:
        try:
            jobs.append(_record(entry))
        except (ValueError, LookupError, TypeError):
            unreadable.append(json.dumps(entry))
    return Listing(tuple(jobs), tuple(unreadable))


def _record(entry: dict[str, Any]) -> JobRecord:
    fields = {
        **entry,
        "state": State(entry["state"]),
        "cause": entry["cause"] and Cause(entry["cause"]),
        "facts": tuple(map(tuple, entry["facts"])),
        "dependencies": tuple(Dependency(After(after), id) for after, id in entry["dependencies"]),
    }
    for name in ("submitted_at", "started_at", "ended_at", "suspended_at"):
        fields[name] = moment(entry[name])
    return JobRecord(**fields)


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def details(entry: dict[str, Any]) -> Details:
    return Details(
        attributes=tuple(map(tuple, entry["attributes"])),
        resources=tuple(ResourceUse(**each) for each in entry["resources"]),
        explanation=entry["explanation"],
        estimated_start=moment(entry.get("estimated_start")),
        place=entry.get("place"),
        place_among=entry.get("place_among", ""),
    )


def curve(entry: dict[str, Any], node: str) -> Curve:
    samples = [
        Sample(
            at=at,
            seconds=seconds,
            node=node,
            job=entry["job"],
            cpu_cores=cpu_cores if cpu_cores >= 0 else None,
            memory_bytes=memory_bytes if memory_bytes >= 0 else None,
        )
        for at, seconds, cpu_cores, memory_bytes in entry["points"]
    ]
    return Curve(name=entry["name"], job=entry["job"], has_ended=entry["ended"], samples=samples)
