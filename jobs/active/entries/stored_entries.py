"""Reads the mirror's entries in a light form, so that a poll can compare them with records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from jobs.active.entries import from_records
from jobs.active.models import QueueEntry
from scheduler.chunks import in_chunks
from scheduler.model.records import OTHER_EXIT_CODE, JobRecord
from scheduler.model.states import State


class StoredEntry(NamedTuple):
    """The fields of a stored entry that are needed to compare it with a scheduler's record."""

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
    exit_code: int | None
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
    def is_placeholder(self) -> bool:
        """Tell whether the entry is for a job that the scheduler accepted but has never shown."""
        has_times = self.submitted_at or self.started_at
        return self.slot == self.submission_id and not (self.digest or has_times)

    def is_same_job(self, record: JobRecord) -> bool:
        """Tell whether a record in this entry's slot is of the same job.

        An active entry whose id has gone to a later job must have been retired before this is
        called.
        """
        if from_records.storable(record.user) != self.user:
            return False
        if self.is_active or record.restarts > self.restarts:
            return True
        if self.submitted_at is None:
            return record.state.is_final
        return record.submitted_at == self.submitted_at

    def with_known_exit_code(self, record: JobRecord) -> JobRecord:
        """Settle a record's doubt between two exit codes, if this entry has the other one."""
        known = (OTHER_EXIT_CODE, str(self.exit_code))
        if known not in record.facts or not self.is_same_job(record):
            return record
        facts = tuple(each for each in record.facts if each != known)
        return replace(record, exit_code=self.exit_code, facts=facts)

    def vanished_before(self, batch_key: int | None) -> bool:
        """Tell whether this task vanished, and its id now belongs to a later batch."""
        return not self.digest and self.batch_id is not None and self.batch_id < (batch_key or 0)

    def choose_batch(self, batch_key: int | None) -> int | None:
        """Return the key of this entry's batch, given that of the newest batch with its id.

        An entry that has no batch yet does not join one older than itself, which is another job's.
        """
        return self.batch_id or (batch_key if batch_key and batch_key > self.key else None)

    def is_other_range(self, record: JobRecord) -> bool:
        """Tell whether the record is of another waiting range of the array than this entry.

        An array's held tasks can take over the slot of its queued tasks, but must not inherit a
        stop that was sent for those.
        """
        if not (self.is_range and self.is_active and State.HELD in (self.state, record.state)):
            return False
        is_alike = (self.state, self.reason) == (record.state, from_records.storable(record.reason))
        return self.is_same_job(record) and not is_alike

    def is_newer_than(self, record: JobRecord) -> bool:
        """Tell whether the record is of an earlier job with this id, as accounting may return."""
        if not (record.state.is_final and record.submitted_at and self.submitted_at):
            return False
        return (record.ended_at or record.submitted_at) < self.submitted_at

    def knows_more_than(self, record: JobRecord) -> bool:
        """Tell whether the record is of this ended task, whose outcome the scheduler has lost.

        PBS Pro forgets an array's finished tasks when the array is stopped, and lists them like
        tasks that never started.
        """
        if self.is_active or self.is_range or self.batch_id is None or self.state == State.ENDED:
            return False
        if not (record.state.is_final and record.submitted_at and self.submitted_at):
            return False
        is_later_run = record.submitted_at > self.submitted_at or record.restarts > self.restarts
        has_lost = self.started_at or record.state is State.ENDED
        return bool(has_lost) and not (record.started_at or is_later_run)


def by_slot(rows: QuerySet[QueueEntry]) -> dict[str, StoredEntry]:
    """Return the newest of the entries in each slot."""
    return values_by_slot(values(rows))


def values(rows: QuerySet[QueueEntry]) -> QuerySet[QueueEntry, Any]:
    """Return the query behind `by_slot`, for a caller that prepares it."""
    return rows.order_by("key").values_list(*StoredEntry._fields)


def values_by_slot(found: Iterable[Any]) -> dict[str, StoredEntry]:
    return {each.slot: each for each in map(StoredEntry._make, found)}


def by_key(rows: QuerySet[QueueEntry]) -> dict[int, StoredEntry]:
    return {
        each.key: each for each in map(StoredEntry._make, rows.values_list(*StoredEntry._fields))
    }


def chunked_rows(keys: Iterable[int]) -> Iterator[QuerySet[QueueEntry]]:
    """Yield querysets for a few hundred of the keys each, so that no write holds its lock long."""
    for chunk in in_chunks(list(keys)):
        yield QueueEntry.with_batches.filter(key__in=chunk)
