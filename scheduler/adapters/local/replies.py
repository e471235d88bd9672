"""Reads the JSON that the built-in queue's program prints."""

import json
from datetime import UTC, datetime
from typing import Any

from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord, Listing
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
