"""Brings the database's copy of a queue up to date.

Everything is asked of the scheduler before anything is written, so a poll that fails changes no
job. Only what differs is written.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.active import entries
from jobs.active.models import QueueEntry
from jobs.clusters import sight
from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter
from scheduler.records import JobRecord, Listing
from scheduler.states import State

logger = logging.getLogger(__name__)

T = TypeVar("T")
BATCH = 500  # rows in one transaction, so that the write lock is never held for long
FIRST_RECHECK = timedelta(seconds=20)
RECHECK_FOR = timedelta(days=7)
OVERWRITTEN = [field.name for field in QueueEntry._meta.fields if not field.primary_key]
NUMBER = re.compile(r"[0-9]+")

_logged: dict[str, set[str]] = {}  # by cluster, the entries that its last poll could not read


class Known(NamedTuple):
    """As much of an entry as it takes to compare it with a record."""

    key: int
    slot: str
    submission_id: str
    digest: str
    state: str
    is_active: bool
    is_range: bool
    user: str
    restarts: int
    submitted_at: datetime | None

    def is_same_job(self, record: JobRecord) -> bool:
        if entries.storable(record.user) != self.user:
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


class Answer(NamedTuple):
    records: dict[str, JobRecord]  # by slot
    unreadable: set[str]
    in_doubt: set[str]  # submissions that may be among the unreadable entries


class Update(NamedTuple):
    changed_ids: set[str]  # of submissions
    unreadable: int


def update(cluster: Cluster, adapter: Adapter, expected: Collection[JobRecord] = ()) -> Update:
    """Poll. `expected` are jobs that no poll has seen yet, as they stand if they are not found."""
    stored = QueueEntry.objects.filter(cluster=cluster.id)
    listed = _known(stored.filter(is_listed=True))
    rechecks = stored.filter(recheck_at__lte=timezone.now())
    rechecked = _known(rechecks)
    listing = sight.full_listing(cluster, adapter)
    records, unreadable, in_doubt = _ask(adapter, listing, listed, expected, rechecked.values())
    _log_once(cluster, unreadable)

    known: dict[str, Known] = {}
    for slots in _batches([slot for slot in records if slot not in listed]):
        known |= _known(stored.filter(slot__in=slots))
    known |= listed
    records = {
        slot: record
        for slot, record in records.items()
        if not (slot in known and known[slot].is_newer_than(record))
    }
    accounted_for = in_doubt | {record.submission_id for record in records.values()}
    vanished = {each.id: each for each in expected if each.id not in accounted_for}
    changed = vanished | {
        slot: record
        for slot, record in records.items()
        if slot not in listed or listed[slot].digest != entries.digest(record)
    }
    missing = [
        each
        for each in [*listed.values(), *rechecked.values()]
        if not (each.slot in records or each.slot in vanished or each.submission_id in in_doubt)
    ]
    spent = _spent_ranges(missing, records.values())

    now = timezone.now()
    _store(cluster, changed, known, now)
    for rows in _rows(spent):
        rows.delete()
    for rows in _rows(each.key for each in missing):
        _retire(rows, now, recheck_at=now + FIRST_RECHECK)
    _postpone(rechecks, now)
    for slots in _batches(list(vanished)):
        stored.filter(is_listed=True, slot__in=slots).update(recheck_at=now + FIRST_RECHECK)
    return Update({record.submission_id for record in changed.values()}, len(unreadable))


def _ask(
    adapter: Adapter,
    listing: Listing,
    listed: dict[str, Known],
    expected: Iterable[JobRecord],
    rechecked: Iterable[Known],
) -> Answer:
    """Absence from a listing proves nothing, so what is missing from it is looked up by id."""
    records = entries.by_slot(listing.jobs)
    wanted = {each.id for each in expected} - {record.submission_id for record in listing.jobs}
    wanted |= {each.submission_id for each in rechecked}
    wanted |= {
        each.submission_id
        for each in listed.values()
        if each.is_active and each.slot not in records
    }
    if not wanted:
        return Answer(records, set(listing.unreadable), set())
    found = adapter.look_up(sorted(wanted))
    answered = {record.submission_id for record in found.jobs}
    others = [record for record in listing.jobs if record.submission_id not in answered]
    return Answer(
        entries.by_slot([*others, *found.jobs]),
        {*listing.unreadable, *found.unreadable},
        _mentioned(wanted, found.unreadable),
    )


def _mentioned(submission_ids: set[str], unreadable: Sequence[str]) -> set[str]:
    if not unreadable:
        return set()
    numbers = {number for text in unreadable for number in NUMBER.findall(text)}
    return {each for each in submission_ids if numbers.issuperset(NUMBER.findall(each)[:1])}


def _spent_ranges(missing: Iterable[Known], records: Iterable[JobRecord]) -> list[int]:
    """A waiting range whose array is still known has become tasks with entries of their own."""
    ranges = [each for each in missing if each.is_range]
    ids = {each.submission_id for each in ranges}
    tasks = [record for record in records if record.submission_id in ids]
    owners = {(task.submission_id, task.user) for task in tasks}
    submissions = {(task.submission_id, task.submitted_at) for task in tasks}
    return [
        each.key
        for each in ranges
        if (each.is_active and (each.submission_id, each.user) in owners)
        # It was given up as ended, and accounting has since found its tasks.
        or (each.state == State.ENDED and (each.submission_id, each.submitted_at) in submissions)
    ]


def _store(
    cluster: Cluster, changed: dict[str, JobRecord], known: dict[str, Known], now: datetime
) -> None:
    for slots in _batches(list(changed)):
        rows, replaced = [], []
        for slot in slots:
            row = entries.as_entry(cluster.id, slot, changed[slot], now)
            if old := known.get(slot):
                if old.is_same_job(changed[slot]):
                    row.key = old.key
                else:
                    replaced.append(old.key)
            rows.append(row)
        with transaction.atomic():
            # Their ids now mean other jobs, so there is no use in asking about them again.
            _retire(QueueEntry.objects.filter(key__in=replaced), now, recheck_at=None)
            QueueEntry.objects.bulk_create(
                rows, update_conflicts=True, unique_fields=["key"], update_fields=OVERWRITTEN
            )


def _retire(rows: QuerySet[QueueEntry], now: datetime, *, recheck_at: datetime | None) -> None:
    rows.filter(is_active=True).update(
        state=State.ENDED,
        is_active=False,
        native_state="",
        reason="",
        digest="",
        changed_at=now,
        recheck_at=recheck_at,
    )
    rows.filter(is_listed=True).update(is_listed=False)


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


def _log_once(cluster: Cluster, unreadable: set[str]) -> None:
    for text in sorted(unreadable - _logged.get(cluster.id, set())):
        logger.warning("%s listed an entry that cannot be read: %r", cluster.title, text[:500])
    _logged[cluster.id] = unreadable
