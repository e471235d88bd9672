"""Which tasks belong together, as an array, a batch or a job of several steps."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from jobs.active.entries import bulk_write, from_records
from jobs.active.entries.stored_entries import Known
from jobs.active.mirror.batch_totals import PRECEDENCE
from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.model.records import JobRecord


def assign(
    cluster_id: str,
    records: Iterable[JobRecord],
    changed_ids: set[str],
    stand_ins: Mapping[str, Known],
    now: datetime,
    reused_ids: Container[str] = (),
) -> tuple[dict[str, int], set[str]]:
    """The key of each changed submission's batch, if it has one, and which of them are new."""
    tasks_of = defaultdict(list)
    for record in records:
        if record.submission_id in changed_ids:
            tasks_of[record.submission_id].append(record)
    newest: dict[str, QueueEntry] = {}
    for ids in in_batches(list(tasks_of)):
        stored = QueueEntry.with_batches.filter(cluster=cluster_id, slot__in=map(_slot, ids))
        newest |= {each.submission_id: each for each in stored.defer("search_text").order_by("key")}

    keys, made = {}, []
    for submission_id, tasks in tasks_of.items():
        is_new = submission_id in stand_ins or submission_id in reused_ids
        batch = None if is_new else newest.get(submission_id)
        if batch and _continues(batch, tasks[0]):
            keys[submission_id] = batch.key
        elif len(tasks) > 1 or tasks[0].is_range or (tasks[0].batch_size or 0) > 1:
            # It can be seen before it is summed up, and must not look finished meanwhile.
            leading = min(tasks, key=lambda task: PRECEDENCE.index(task.state))
            made.append(_new(cluster_id, leading, stand_ins.get(submission_id), now))
    bulk_write.save(made)
    keys |= {each.submission_id: each.key for each in made}
    return keys, {each.submission_id for each in made}


def _slot(submission_id: str) -> str:
    return f"{submission_id} batch"


def _continues(batch: QueueEntry, task: JobRecord) -> bool:
    if from_records.storable(task.user) != batch.user:
        return False
    if batch.is_active or task.restarts:
        return True
    if task.submitted_at is None:
        return task.state.is_final
    return task.submitted_at <= (batch.ended_at or batch.submitted_at or batch.changed_at)


def _new(cluster_id: str, task: JobRecord, stand_in: Known | None, now: datetime) -> QueueEntry:
    whole = replace(task, id=task.submission_id, is_range=False, native_state="", restarts=0)
    whole = replace(whole, nodes="", node_count=None, site="", facts=(), dependencies=())
    whole = replace(whole, batch_size=None, cpu_seconds=None, peak_memory_bytes=None)
    whole = replace(whole, suspended_at=None, suspended_seconds=None)
    batch = from_records.as_entry(cluster_id, _slot(task.submission_id), whole, now)
    batch.is_batch, batch.is_listed, batch.digest = True, False, ""
    if stand_in:
        batch.key = stand_in.key
    return batch
