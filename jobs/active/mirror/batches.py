"""Gives a batch entry to tasks that belong together, as in an array or a job of several steps."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from jobs.active.entries import bulk_write, from_records, in_lookup, stored_entries
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.mirror.batch_totals import PRECEDENCE
from jobs.active.models import QueueEntry
from scheduler.model.records import JobRecord


def assign(
    cluster_id: str,
    records: Iterable[JobRecord],
    changed_ids: set[str],
    placeholders: Mapping[str, StoredEntry],
    now: datetime,
    reused_ids: Container[str] = (),
) -> tuple[dict[str, int], set[str]]:
    """Find or create the batch entry of each changed submission that has several tasks.

    Return the keys of the batches by submission id, and the submission ids whose batch is new.
    """
    tasks_of = defaultdict(list)
    for record in records:
        if record.submission_id in changed_ids:
            tasks_of[record.submission_id].append(record)
    newest: dict[str, StoredEntry] = {}
    if tasks_of:
        slots = in_lookup.of_texts(map(_slot, tasks_of))
        stored = QueueEntry.with_batches.filter(cluster=cluster_id, slot__in=slots)
        newest = stored_entries.by_slot(stored)

    keys, made = {}, []
    for submission_id, tasks in tasks_of.items():
        is_new = submission_id in placeholders or submission_id in reused_ids
        batch = None if is_new else newest.get(_slot(submission_id))
        if batch and _belongs_to(batch, tasks[0]):
            keys[submission_id] = batch.key
        elif len(tasks) > 1 or tasks[0].is_range or (tasks[0].batch_size or 0) > 1:
            # A batch can be seen before it is summed up, and must not look finished meanwhile.
            leading = min(tasks, key=lambda task: PRECEDENCE.index(task.state))
            made.append(_new_batch(cluster_id, leading, placeholders.get(submission_id), now))
    bulk_write.save(made)
    keys |= {each.submission_id: each.key for each in made}
    return keys, {each.submission_id for each in made}


def _slot(submission_id: str) -> str:
    return f"{submission_id} batch"


def _belongs_to(batch: StoredEntry, task: JobRecord) -> bool:
    """Tell whether the task belongs to this stored batch, and not to a later job with its id."""
    if from_records.storable(task.user) != batch.user:
        return False
    if batch.is_active or task.restarts:
        return True
    if task.submitted_at is None:
        return task.state.is_final
    return task.submitted_at <= (batch.ended_at or batch.submitted_at or batch.changed_at)


def _new_batch(
    cluster_id: str, task: JobRecord, placeholder: StoredEntry | None, now: datetime
) -> QueueEntry:
    """Return an unsaved batch entry modelled on a task. It takes over a placeholder's key."""
    whole = replace(task, id=task.submission_id, is_range=False, native_state="", restarts=0)
    whole = replace(whole, nodes="", node_count=None, site="", facts=(), dependencies=())
    whole = replace(whole, batch_size=None, cpu_seconds=None, peak_memory_bytes=None)
    whole = replace(whole, suspended_at=None, suspended_seconds=None)
    batch = from_records.as_entry(cluster_id, _slot(task.submission_id), whole, now)
    batch.is_batch, batch.is_listed, batch.digest = True, False, ""
    if placeholder:
        batch.key = placeholder.key
    return batch
