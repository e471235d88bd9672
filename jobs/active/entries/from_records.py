"""Converts a scheduler's job records into entries of the mirror, and back."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import BigIntegerField, IntegerField
from django.db.models.base import ModelState

from jobs.active.models import QueueEntry
from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.states import WAITING
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

RECORD_FIELDS = [field.name for field in fields(JobRecord) if field.name != "earlier_attempts"]
MAX_SLOT_LENGTH = 200
# Schedulers count whole seconds, so a shorter job is given no efficiency.
MIN_EFFICIENCY_SECONDS = 5
# Matches a number in a job id, but not one that is part of a host name in the id.
NUMBER = re.compile(r"(?<![A-Za-z0-9-])[0-9]+(?![A-Za-z0-9])")
_values_of = attrgetter(*RECORD_FIELDS)
_DEFAULTS = {field.attname: field.get_default() for field in QueueEntry._meta.fields}
_TIMES = ("submitted_at", "started_at", "ended_at", "suspended_at")
_times_of = attrgetter(*_TIMES)
_others_of = attrgetter(*(name for name in RECORD_FIELDS if name not in _TIMES))
_TEXTS = [field.name for field in fields(JobRecord) if field.type is str]
_texts_of = attrgetter(*_TEXTS)
_DIGEST_FORMAT = "%s\0" * len(RECORD_FIELDS)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUMBER_LIMITS = {
    field.name: 2**63 if isinstance(field, BigIntegerField) else 2**31
    for field in QueueEntry._meta.fields
    if isinstance(field, IntegerField) and field.name in RECORD_FIELDS
}


def by_slot(records: Iterable[JobRecord]) -> dict[str, JobRecord]:
    """Return the records by their slot, which is what identifies an entry from poll to poll.

    The slot is usually the job's id. A waiting range's id changes as its tasks start, so its slot
    is made from the id of its array.
    """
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
    """Return the slot for an id, which is the id itself or, if that is very long, its hash.

    An id that lists an array's tasks one by one can be too long for PostgreSQL's indexes.
    """
    return scheduler_id if len(scheduler_id) <= MAX_SLOT_LENGTH else _hashed(scheduler_id)


def storable(text: str) -> str:
    """Replace the characters that a database would refuse.

    PostgreSQL refuses NUL, and no database takes the undecodable bytes that a name may contain.
    """
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def digest(record: JobRecord) -> str:
    """Return a hash of the record, by which a poll tells whether the job has changed.

    This runs for every job at every poll, so times are hashed as timestamps: formatting a datetime
    is slow.
    """
    times = [each and each.timestamp() for each in _times_of(record)]
    return _hashed(_DIGEST_FORMAT % (*_others_of(record), *times))


def as_entry(cluster_id: str, slot: str, record: JobRecord, now: datetime) -> QueueEntry:
    """Return a new, unsaved entry for the record."""
    values: dict[str, Any] = dict(zip(RECORD_FIELDS, _values_of(record), strict=True))
    # Text and numbers are made to fit, as one value that the database refused would fail every
    # poll.
    if not "".join(_texts_of(record)).isprintable():
        values |= {name: storable(values[name]) for name in _TEXTS}
    for name, limit in _NUMBER_LIMITS.items():
        if values[name] and abs(values[name]) >= limit:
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
    # This is how Django unpickles a model. Its constructor would take as long as all of the above.
    entry = QueueEntry.__new__(QueueEntry)
    entry.__dict__ = _DEFAULTS | values | {"_state": ModelState()}
    return entry


def efficiency(job: JobRecord) -> float | None:
    """Return the share of its cores' time that an ended job kept them busy, if it is known."""
    if job.cpu_seconds is None or not (job.cpus and job.started_at and job.ended_at):
        return None
    seconds = (job.ended_at - job.started_at).total_seconds() - (job.suspended_seconds or 0)
    return job.cpu_seconds / (seconds * job.cpus) if seconds >= MIN_EFFICIENCY_SECONDS else None


def obstacle(record: JobRecord, adapter: type[Adapter]) -> str:
    """Return what keeps a waiting job from starting, or an empty string for any other job.

    A job that ended unstarted because a dependency could never be met keeps that obstacle.
    """
    if record.state in WAITING:
        return adapter.obstacle(record)
    never_ran = record.state.is_final and not record.started_at
    had_failed_dependency = never_ran and adapter.obstacle(record) is Obstacle.DEPENDENCY_NEVER
    return Obstacle.DEPENDENCY_NEVER if had_failed_dependency else ""


def as_record(entry: QueueEntry) -> JobRecord:
    values = {name: getattr(entry, name) for name in RECORD_FIELDS if name != "id"}
    values["state"] = State(entry.state)
    values["cause"] = Cause(entry.cause) if entry.cause else None
    values["facts"] = tuple(map(tuple, entry.facts))
    values["dependencies"] = tuple(Dependency(After(kind), on) for kind, on in entry.dependencies)
    return JobRecord(id=entry.scheduler_id, **values)


def search_text(words: Iterable[str], node_lists: Collection[str]) -> str:
    """Return the text in which a search looks for words.

    Each node's name stands between spaces, so that a node's page can find its jobs.
    """
    nodes = dict.fromkeys(node for each in node_lists for node in (*hostlists.expand(each), each))
    return storable(" ".join([*words, *nodes, ""])).casefold()


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
