"""Gives entries to the tasks that leave an array's waiting range without a record of their own.

Slurm and Grid Engine forget a task that is stopped while it waits. Slurm may also list such tasks
under the array's bare id, and its accounting may name them together with tasks that did start.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import F, Q

from jobs.active.entries import bulk_write, entry_counts, from_records
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.models import Action, QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.arrays import tasks_in_id
from scheduler.model.controls import Control
from scheduler.model.indices import Indices
from scheduler.model.records import JobRecord
from scheduler.model.states import State

# Marks the entries that were inferred and not reported by the scheduler. Accounting may still
# replace them.
_INFERRED = " departed"
INFERRED = Q(slot__endswith=_INFERRED)
MAX_RANGES_IN_ID = 100


def indices_of(scheduler_id: str, indices: str) -> Indices:
    """Return the tasks of an entry or a record, given its id and its `indices`."""
    return Indices.union(Indices.parse(indices).ranges if indices else tasks_in_id(scheduler_id))


def add_entries(
    cluster: Cluster,
    listed: Mapping[str, StoredEntry],
    records: Mapping[str, Collection[JobRecord]],
    *,
    never_started: bool,
    now: datetime,
) -> set[str]:
    """Add entries for the tasks that were in a listed range and are missing from `records`.

    `never_started` says that the scheduler would have reported any of those tasks that had started.
    Return the slots of the records that were stored here, which the caller must not store again.
    """
    ranges = defaultdict(list)
    for each in listed.values():
        if each.is_range and each.is_active and each.batch_id and each.submission_id in records:
            ranges[each.submission_id].append(each)
    stored = set()
    for submission_id, stored_ranges in ranges.items():
        if not (departed := _departed(stored_ranges, records[submission_id])):
            continue
        cancelled_rest = next(filter(_is_cancelled_rest, records[submission_id]), None)
        waiting = QueueEntry.objects.get(key=stored_ranges[0].key)
        if not records[submission_id]:
            # The ranges themselves will be retired, and so need no other entries.
            if not departed - _stopped(waiting, departed):
                QueueEntry.objects.filter(key__in=[e.key for e in stored_ranges]).update(
                    was_stopped=True
                )
            continue
        if cancelled_rest and submission_id not in listed:
            rows = [_as_entry(cluster, submission_id, cancelled_rest, departed, now)]
            rows[0].digest = from_records.digest(cancelled_rest)
            stored.add(submission_id)
        else:
            stopped = departed if never_started or cancelled_rest else _stopped(waiting, departed)
            by_state = {State.CANCELLED: stopped, State.ENDED: departed - stopped}
            rows = [_inferred(cluster, waiting, *each, now) for each in by_state.items() if each[1]]
        _save_new(rows, waiting)
    return stored


def remove_duplicates(cluster: Cluster, batch: QueueEntry) -> None:
    """Remove tasks from the batch's ended ranges, so that no task is in two entries."""
    ranges = list(batch.tasks.filter(is_range=True))
    singles = batch.tasks.filter(is_range=False).exclude(scheduler_id=batch.submission_id)
    taken = Indices.union(range(n, n + 1) for n in singles.values_list("task_number", flat=True))
    # Waiting ranges keep their tasks first, then reported ranges, and inferred ones last.
    for row in sorted(ranges, key=lambda row: (not row.is_active, not row.digest, row.key)):
        own = indices_of(row.scheduler_id, row.indices)
        left = own - taken
        taken = Indices.union([*taken.ranges, *own.ranges])
        if not row.is_active and len(left) < len(own):
            _reduce_range(cluster, row, Indices(()) if _names_too_many(row, own) else left)
    _remove_unnamed_duplicates(batch, ranges)


def has_new_tasks(job: JobRecord, stored: Iterable[StoredEntry]) -> bool:
    """Tell whether a range from accounting names a task whose outcome the mirror lacks."""
    with_outcome = (indices_of(e.scheduler_id, e.indices) for e in stored if e.state != State.ENDED)
    return bool(indices_of(job.id, job.indices) - _union(with_outcome))


def _departed(stored_ranges: Iterable[StoredEntry], records: Collection[JobRecord]) -> Indices:
    """Return the tasks that the stored ranges had and that no record has now."""
    recorded = [(each, indices_of(each.id, each.indices)) for each in records]
    if any(each.is_range and not tasks for each, tasks in recorded):
        return Indices(())  # A range without indices may hold any of the tasks.
    named = ((each, indices_of(each.scheduler_id, each.indices)) for each in stored_ranges)
    before = (tasks for each, tasks in named if not _names_too_many(each, tasks))
    return _union(before) - _union(tasks for _, tasks in recorded)


def _names_too_many(entry: StoredEntry | QueueEntry, tasks: Indices) -> bool:
    """Tell whether the range is a rerun that was listed before its other tasks were deleted."""
    return entry.task_count < len(tasks)


def _union(parts: Iterable[Indices]) -> Indices:
    return Indices.union(run for each in parts for run in each.ranges)


def _is_cancelled_rest(job: JobRecord) -> bool:
    """Tell whether the record stands for an array's last waiting tasks, which were cancelled.

    Slurm lists those under the array's bare id.
    """
    return job.id == job.submission_id and job.state is State.CANCELLED and not job.started_at


def _stopped(waiting: QueueEntry, departed: Indices) -> Indices:
    """Return those of the departed tasks for which Jobdeck has sent a stop."""
    sent = Action.objects.filter(
        Q(entry=waiting.batch_id) | Q(entry__batch=waiting.batch_id) | Q(entry=None),
        cluster=waiting.cluster,
        scheduler_id__startswith=waiting.submission_id,
        operation__control=Control.STOP,
        started_at__isnull=False,
    ).exclude(status__in=[Action.Status.FAILED, Action.Status.SKIPPED])
    ids = {
        job_id
        for job_id, key in sent.values_list("scheduler_id", "entry")
        if key or job_id == waiting.submission_id
    }
    if waiting.was_stopped and not tasks_in_id(waiting.scheduler_id):  # such as HTCondor's 12.idle
        return departed
    if waiting.submission_id in ids:
        return departed
    return departed & _union(indices_of(each, "") for each in ids)


def _inferred(
    cluster: Cluster, waiting: QueueEntry, state: State, tasks: Indices, now: datetime
) -> QueueEntry:
    """Return an unsaved entry for tasks that left the `waiting` range without a record."""
    record = replace(from_records.as_record(waiting), state=state, native_state="", reason="")
    slot = f"{waiting.submission_id} {uuid.uuid4().hex}{_INFERRED}"
    row = _as_entry(cluster, slot, replace(record, dependencies=()), tasks, now)
    row.is_listed, row.digest = False, ""
    return row


def _as_entry(
    cluster: Cluster, slot: str, record: JobRecord, tasks: Indices, now: datetime
) -> QueueEntry:
    """Return an unsaved entry that is like the record, but is a range of these tasks."""
    adapter = cluster.adapter_class
    if len(tasks.ranges) > MAX_RANGES_IN_ID:
        tasks = Indices.of(tasks)  # This finds their step, if any, which shortens the id.
    range_id = adapter.id_of_tasks(record.submission_id, tasks)
    if len(tasks) == 1 and adapter.arrays.task_separator:
        range_id = f"{record.submission_id}{adapter.arrays.task_separator}{tasks}"
    named = replace(record, id=range_id, is_range=True, task_count=len(tasks), indices="")
    return from_records.as_entry(cluster.id, slot, named, now)


@transaction.atomic
def _save_new(rows: list[QueueEntry], waiting: QueueEntry) -> None:
    for row in rows:
        row.batch_id = waiting.batch_id
    bulk_write.save(rows)
    entry_counts.mark_keys_stale((row.cluster, row.key) for row in rows)
    QueueEntry.with_batches.filter(key=waiting.batch_id or 0).update(digest="")


def _reduce_range(cluster: Cluster, row: QueueEntry, left: Indices) -> None:
    """Reduce a range to the tasks that are `left`, or delete it if none is."""
    entry_counts.mark_keys_stale([(row.cluster, row.key)])
    if not left:
        QueueEntry.objects.filter(key=row.key).delete()
        return
    # The slot and digest are kept, so that the scheduler's record of the whole range still counts
    # as stored.
    cut = _as_entry(cluster, row.slot, from_records.as_record(row), left, row.changed_at)
    for name in ("key", "batch_id", "digest", "is_listed", "recheck_at", "obstacle"):
        setattr(cut, name, getattr(row, name))
    bulk_write.save([cut])


def _remove_unnamed_duplicates(batch: QueueEntry, ranges: Iterable[QueueEntry]) -> None:
    """Delete the entries without indices whose tasks accounting has since named in a range."""
    cancelled = [each for each in ranges if each.state == State.CANCELLED and each.ended_at]
    named = [each for each in cancelled if indices_of(each.scheduler_id, each.indices)]
    unnamed = {each.key for each in cancelled} - {each.key for each in named}
    duplicates = batch.tasks.filter(
        Q(scheduler_id=F("submission_id")) | Q(key__in=unnamed),
        state=State.CANCELLED,
        is_listed=False,
        ended_at__in={each.ended_at for each in named},
    )
    entry_counts.mark_stale(duplicates)
    duplicates.delete()
