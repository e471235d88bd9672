"""Turns a scheduler's records into rows of the mirror."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import BigIntegerField, IntegerField

from jobs.active.models import QueueEntry
from scheduler.adapters.base import Adapter
from scheduler.adapters.standing import WAITING
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

RECORD_FIELDS = [field.name for field in fields(JobRecord) if field.name != "earlier_attempts"]
LONGEST_SLOT = 200
LEAST_JUDGED_SECONDS = 5  # schedulers count in whole seconds
NUMBER = re.compile(r"(?<![A-Za-z0-9-])[0-9]+(?![A-Za-z0-9])")  # of an id, not of a host in it
_values_of = attrgetter(*RECORD_FIELDS)
_DEFAULTS = {field.attname: field.get_default() for field in QueueEntry._meta.fields}
_TIMES = ("submitted_at", "started_at", "ended_at", "suspended_at")
_times_of = attrgetter(*_TIMES)
_others_of = attrgetter(*(name for name in RECORD_FIELDS if name not in _TIMES))
_DIGESTED = "%s\0" * len(RECORD_FIELDS)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUMBER_LIMITS = {
    field.name: 2**63 if isinstance(field, BigIntegerField) else 2**31
    for field in QueueEntry._meta.fields
    if isinstance(field, IntegerField) and field.name in RECORD_FIELDS
}


def by_slot(records: Iterable[JobRecord]) -> dict[str, JobRecord]:
    """A waiting range's id changes as its tasks start, so it is known by its array instead."""
    slots = {}
    ranges: Counter[str] = Counter()
    for record in records:
        if record.is_range and not record.state.is_final:
            ranges[record.submission_id] += 1
            slots[f"{record.submission_id} waiting {ranges[record.submission_id]}"] = record
        else:
            slots[slot_of(record.id)] = record
    return slots


def slot_of(scheduler_id: str) -> str:
    """An id that lists an array's tasks one by one can be too long for PostgreSQL's indexes."""
    return scheduler_id if len(scheduler_id) <= LONGEST_SLOT else _hashed(scheduler_id)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and no database takes the stray bytes of a name."""
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def digest(record: JobRecord) -> str:
    """It is taken of every job at every poll, and to format a datetime is slow."""
    times = [each and each.timestamp() for each in _times_of(record)]
    return _hashed(_DIGESTED % (*_others_of(record), *times))


def as_entry(cluster_id: str, slot: str, record: JobRecord, now: datetime) -> QueueEntry:
    values: dict[str, Any] = dict(zip(RECORD_FIELDS, _values_of(record), strict=True))
    # One value that the database refused would fail every poll.
    values |= {name: storable(value) for name, value in values.items() if isinstance(value, str)}
    for name, limit in _NUMBER_LIMITS.items():
        if abs(values[name] or 0) >= limit:
            values[name] = limit - 1
    values["scheduler_id"] = values.pop("id")
    values["facts"] = [[storable(label), storable(value)] for label, value in record.facts]
    values["dependencies"] = [[each.after, storable(each.id)] for each in record.dependencies]
    values["cause"] = record.cause or ""
    values["suspended_seconds"] = values["suspended_seconds"] or 0
    number, task_number, *_ = [*(each[:18] for each in NUMBER.findall(record.id)), 0, 0]
    values.update(
        cluster=cluster_id,
        is_active=not record.state.is_final,
        number=int(number),
        task_number=int(task_number),
        search_text=search_text(
            [record.id, record.name, record.user, record.account, record.site], [record.nodes]
        ),
        efficiency=efficiency(record),
        slot=slot,
        digest=digest(record),
        is_listed=True,
        changed_at=now,
    )
    in_order: Any = (_DEFAULTS | values).values()
    return QueueEntry(*in_order)  # far quicker than by keywords


def efficiency(job: JobRecord) -> float | None:
    if job.cpu_seconds is None or not (job.cpus and job.started_at and job.ended_at):
        return None
    seconds = (job.ended_at - job.started_at).total_seconds() - (job.suspended_seconds or 0)
    return job.cpu_seconds / (seconds * job.cpus) if seconds >= LEAST_JUDGED_SECONDS else None


def obstacle(record: JobRecord, adapter: type[Adapter]) -> str:
    if record.state in WAITING:
        return adapter.obstacle(record)
    never_ran = record.state.is_final and not record.started_at
    is_doomed = never_ran and adapter.obstacle(record) is Obstacle.DEPENDENCY_NEVER
    return Obstacle.DEPENDENCY_NEVER if is_doomed else ""


def as_record(entry: QueueEntry) -> JobRecord:
    values = {name: getattr(entry, name) for name in RECORD_FIELDS if name != "id"}
    values["state"] = State(entry.state)
    values["cause"] = Cause(entry.cause) if entry.cause else None
    values["facts"] = tuple(map(tuple, entry.facts))
    values["dependencies"] = tuple(Dependency(After(kind), on) for kind, on in entry.dependencies)
    return JobRecord(id=entry.scheduler_id, **values)


def search_text(words: Iterable[str], node_lists: Collection[str]) -> str:
    """Each node stands between spaces, so that a node's page can find its jobs."""
    nodes = dict.fromkeys(node for each in node_lists for node in (*hostlists.expand(each), each))
    return storable(" ".join([*words, *nodes, ""])).casefold()


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
