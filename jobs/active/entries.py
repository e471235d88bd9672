"""Turns a scheduler's records into rows of the mirror."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import BigIntegerField, IntegerField

from jobs.active.models import QueueEntry
from scheduler import hostlists
from scheduler.records import JobRecord

RECORD_FIELDS = [field.name for field in fields(JobRecord)]
LONGEST_SLOT = 200
_values_of = attrgetter(*RECORD_FIELDS)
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
    return _UNSTORABLE.sub("\ufffd", text)


def digest(record: JobRecord) -> str:
    return _hashed("\0".join(map(str, _values_of(record))))


def as_entry(cluster_id: str, slot: str, record: JobRecord, now: datetime) -> QueueEntry:
    values: dict[str, Any] = dict(zip(RECORD_FIELDS, _values_of(record), strict=True))
    # One value that the database refused would fail every poll.
    values |= {name: storable(value) for name, value in values.items() if isinstance(value, str)}
    for name, limit in _NUMBER_LIMITS.items():
        if abs(values[name] or 0) >= limit:
            values[name] = limit - 1
    values["scheduler_id"] = values.pop("id")
    values["cause"] = record.cause or ""
    number, task_number, *_ = [*re.findall(r"[0-9]{1,18}", record.id), 0, 0]
    words = [record.id, record.name, record.user, record.account, *hostlists.expand(record.nodes)]
    return QueueEntry(
        **values,
        cluster=cluster_id,
        is_active=not record.state.is_final,
        number=int(number),
        task_number=int(task_number),
        search_text=storable(" ".join([*words, record.nodes])).casefold(),
        slot=slot,
        digest=digest(record),
        is_listed=True,
        changed_at=now,
    )


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
