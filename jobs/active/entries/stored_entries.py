"""What the mirror already has."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from jobs.active.entries import from_records
from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.model.records import JobRecord
from scheduler.model.states import State


class Known(NamedTuple):
    """As much of an entry as it takes to compare it with a record."""

    key: int
    slot: str
    submission_id: str
    digest: str
    state: str
    reason: str
    is_active: bool
    is_range: bool
    scheduler_id: str
    indices: str
    name: str
    directory: str
    user: str
    cpus: int | None
    gpus: int | None
    restarts: int
    task_count: int
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    suspended_at: datetime | None
    suspended_seconds: int
    changed_at: datetime
    recheck_at: datetime | None
    missing_since: datetime | None
    was_stopped: bool
    is_batch: bool
    batch_id: int | None

    @property
    def is_stand_in(self) -> bool:
        """It was made for a job that the scheduler has accepted, but has never shown."""
        has_times = self.submitted_at or self.started_at
        return self.slot == self.submission_id and not (self.digest or has_times)

    def is_same_job(self, record: JobRecord) -> bool:
        """An active entry whose id has gone to a later job is retired before this is asked."""
        if from_records.storable(record.user) != self.user:
            return False
        if self.is_active or record.restarts > self.restarts:
            return True
        if self.submitted_at is None:
            return record.state.is_final
        return record.submitted_at == self.submitted_at

    def was_lost_before(self, batch_key: int | None) -> bool:
        """It left no trace, and the batch that now has its id is a later one than its own."""
        return not self.digest and self.batch_id is not None and self.batch_id < (batch_key or 0)

    def batch_given(self, batch_key: int | None) -> int | None:
        """Return its batch, given the newest with its id. One from before its time is another's."""
        return self.batch_id or (batch_key if batch_key and batch_key > self.key else None)

    def is_other_range(self, record: JobRecord) -> bool:
        """An array's held tasks take over the slot of its queued ones, but not a stop for those."""
        if not (self.is_range and self.is_active and State.HELD in (self.state, record.state)):
            return False
        is_alike = (self.state, self.reason) == (record.state, from_records.storable(record.reason))
        return self.is_same_job(record) and not is_alike

    def is_newer_than(self, record: JobRecord) -> bool:
        """Accounting may answer with an earlier job that had this id."""
        if not (record.state.is_final and record.submitted_at and self.submitted_at):
            return False
        return (record.ended_at or record.submitted_at) < self.submitted_at


def by_slot(rows: QuerySet[QueueEntry]) -> dict[str, Known]:
    """The newest entry in each slot."""
    found = map(Known._make, rows.order_by("key").values_list(*Known._fields))
    return {each.slot: each for each in found}


def by_key(rows: QuerySet[QueueEntry]) -> dict[int, Known]:
    return {each.key: each for each in map(Known._make, rows.values_list(*Known._fields))}


def rows(keys: Iterable[int]) -> Iterator[QuerySet[QueueEntry]]:
    """A few hundred at a time, so that the write lock is never held for long."""
    for some in in_batches(list(keys)):
        yield QueueEntry.with_batches.filter(key__in=some)
