"""Turns a scheduler's records into rows of the mirror."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from jobs.active.models import QueueEntry
from scheduler import hostlists
from scheduler.records import JobRecord

RECORD_FIELDS = [field.name for field in fields(JobRecord)]
_values_of = attrgetter(*RECORD_FIELDS)


def by_slot(records: Iterable[JobRecord]) -> dict[str, JobRecord]:
    """A waiting range's id changes as its tasks start, so it is known by its array instead."""
    slots = {}
    ranges: Counter[str] = Counter()
    for record in records:
        if record.is_range and not record.state.is_final:
            ranges[record.submission_id] += 1
            slots[f"{record.submission_id} waiting {ranges[record.submission_id]}"] = record
        else:
            slots[record.id] = record
    return slots


def digest(record: JobRecord) -> str:
    text = "\0".join(map(str, _values_of(record)))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def as_entry(cluster_id: str, slot: str, record: JobRecord, now: datetime) -> QueueEntry:
    values: dict[str, Any] = dict(zip(RECORD_FIELDS, _values_of(record), strict=True))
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
        search_text=" ".join([*words, record.nodes]).casefold(),
        slot=slot,
        digest=digest(record),
        is_listed=True,
        changed_at=now,
    )
