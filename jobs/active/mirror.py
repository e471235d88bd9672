"""Brings the database's copy of a queue up to date.

Everything is asked of the scheduler before anything is written, so a poll that fails changes no
job. Only what differs is written.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from jobs.active import entries
from jobs.active.models import QueueEntry
from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter
from scheduler.records import JobRecord
from scheduler.states import State

logger = logging.getLogger(__name__)

T = TypeVar("T")
BATCH = 500  # rows in one transaction, so that the write lock is never held for long
FIRST_RECHECK = timedelta(seconds=20)
RECHECK_FOR = timedelta(days=7)
OVERWRITTEN = [field.name for field in QueueEntry._meta.fields if not field.primary_key]


class Known(NamedTuple):
    """As much of an entry as it takes to compare it with a record."""

    key: int
    slot: str
    submission_id: str
    digest: str
    is_active: bool
    is_range: bool
    user: str
    restarts: int
    submitted_at: datetime | None

    def is_same_job(self, record: JobRecord) -> bool:
        if record.user != self.user:
            return False
        if self.is_active or record.restarts > self.restarts:
            return True
        if self.submitted_at is None:
            return record.state.is_final
        return record.submitted_at == self.submitted_at

    def is_newer_than(self, record: JobRecord) -> bool:
        """Accounting may answer with an earlier job that had this id."""
        if not (record.state.is_final and record.submitted_at and self.submitted_at):
            return False
        return record.submitted_at < self.submitted_at


class Update(NamedTuple):
    changed_ids: set[str]  # of submissions
    unreadable: int


def update(cluster: Cluster, adapter: Adapter, expected: Collection[JobRecord] = ()) -> Update:
    """Poll. `expected` are jobs that no poll has seen yet, as they stand if they are not found."""
    stored = QueueEntry.objects.filter(cluster=cluster.id)
    listed = _known(stored.filter(is_listed=True))
    rechecks = stored.filter(recheck_at__lte=timezone.now())
    recheck_ids = set(rechecks.values_list("submission_id", flat=True))
    records, unreadable = _ask(adapter, listed, {each.id for each in expected}, recheck_ids)
    for text in unreadable:
        _log_once(cluster.title, text)

    known: dict[str, Known] = {}
    for slots in _batches([slot for slot in records if slot not in listed]):
        known |= _known(stored.filter(slot__in=slots))
    known |= listed
    records = {
        slot: record
        for slot, record in records.items()
        if not (slot in known and known[slot].is_newer_than(record))
    }
    present = {record.submission_id for record in records.values()}
    vanished = {
        each.id: each
        for each in expected
        if each.id not in present and not _is_mentioned(each.id, unreadable)
    }
    records |= vanished
    absent = [
        each
        for each in listed.values()
        if each.slot not in records and not _is_mentioned(each.submission_id, unreadable)
    ]
    changed = {
        slot: record
        for slot, record in records.items()
        if slot not in listed or listed[slot].digest != entries.digest(record)
    }

    now = timezone.now()
    _postpone(rechecks.filter(submission_id__in=recheck_ids), now)
    replaced = _store(cluster, changed, known, now)
    _retire(absent, replaced, present, now)
    stored.filter(is_listed=True, slot__in=vanished).update(recheck_at=now + FIRST_RECHECK)
    return Update({record.submission_id for record in changed.values()}, len(unreadable))


def _ask(
    adapter: Adapter, listed: dict[str, Known], expected_ids: set[str], recheck_ids: set[str]
) -> tuple[dict[str, JobRecord], set[str]]:
    """Absence from a listing proves nothing, so what is missing from it is looked up by id."""
    listing = adapter.list_jobs()
    records = entries.by_slot(listing.jobs)
    wanted = recheck_ids | (expected_ids - {record.submission_id for record in listing.jobs})
    wanted |= {
        each.submission_id
        for each in listed.values()
        if each.is_active and each.slot not in records
    }
    if not wanted:
        return records, set(listing.unreadable)
    answer = adapter.look_up(sorted(wanted))
    answered = {record.submission_id for record in answer.jobs}
    others = [record for record in listing.jobs if record.submission_id not in answered]
    return entries.by_slot([*others, *answer.jobs]), {*listing.unreadable, *answer.unreadable}


def _is_mentioned(submission_id: str, unreadable: Iterable[str]) -> bool:
    """Whether an entry that could not be read may be this job."""
    return any(re.search(rf"(?<!\d){re.escape(submission_id)}(?!\d)", text) for text in unreadable)


def _store(
    cluster: Cluster, changed: dict[str, JobRecord], known: dict[str, Known], now: datetime
) -> list[Known]:
    """Returns the entries whose id now means another job."""
    replaced = []
    for slots in _batches(list(changed)):
        rows = []
        for slot in slots:
            row = entries.as_entry(cluster.id, slot, changed[slot], now)
            if old := known.get(slot):
                if old.is_same_job(changed[slot]):
                    row.key = old.key
                else:
                    replaced.append(old)
            rows.append(row)
        QueueEntry.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["key"], update_fields=OVERWRITTEN
        )
    return replaced


def _retire(absent: list[Known], replaced: list[Known], present: set[str], now: datetime) -> None:
    # A waiting range whose array is still known has become tasks with entries of their own.
    spent = {e.key for e in absent if e.is_active and e.is_range and e.submission_id in present}
    for rows in _rows(spent):
        rows.delete()
    for rows in _rows(each.key for each in absent if each.is_active and each.key not in spent):
        rows.update(recheck_at=now + FIRST_RECHECK)
    for rows in _rows(each.key for each in absent + replaced):
        rows.filter(is_active=True).update(
            state=State.ENDED,
            is_active=False,
            native_state="",
            reason="",
            digest="",
            changed_at=now,
        )
        rows.update(is_listed=False)


def _postpone(rechecks: QuerySet[QueueEntry], now: datetime) -> None:
    """Accounting can be late or down, so it is asked again, ever less often."""
    for changed_at in set(rechecks.values_list("changed_at", flat=True)):
        age = now - changed_at
        later = now + max(age, FIRST_RECHECK) if age < RECHECK_FOR else None
        rechecks.filter(changed_at=changed_at).update(recheck_at=later)


def _known(rows: QuerySet[QueueEntry]) -> dict[str, Known]:
    """The newest entry in each slot."""
    found = map(Known._make, rows.order_by("key").values_list(*Known._fields))
    return {each.slot: each for each in found}


def _rows(keys: Iterable[int]) -> Iterator[QuerySet[QueueEntry]]:
    for batch in _batches(list(keys)):
        yield QueueEntry.objects.filter(key__in=batch)


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), BATCH):
        yield items[start : start + BATCH]


@lru_cache(maxsize=1000)
def _log_once(cluster_title: str, text: str) -> None:
    logger.warning("%s listed an entry that cannot be read: %r", cluster_title, text[:500])
