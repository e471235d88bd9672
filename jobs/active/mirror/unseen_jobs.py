"""Adds placeholder entries for jobs that the scheduler has accepted but that no poll finds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from jobs.active.entries import entry_counts, from_records, reused_ids, stored_entries
from jobs.active.entries.reused_ids import AcceptedJob
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.mirror import departures
from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.records import JobRecord
from scheduler.model.states import State


class UnseenJob(NamedTuple):
    """A job that the scheduler has accepted, and that no poll has seen yet."""

    placeholder: JobRecord  # The record to store if the poll does not find the job.
    sent_at: datetime
    was_stopped: bool = False
    accepted_at: datetime | None = None
    reference: int = 0  # The caller's own key for the job.


def is_replaced(
    job: UnseenJob, last_sent_at: Mapping[str, datetime], records: Collection[JobRecord]
) -> bool:
    """Tell whether the job's id has gone to a later job, given the records with that id."""
    if job.sent_at < last_sent_at[job.placeholder.id]:  # a later submit got the same id
        return True
    if any(each.user != job.placeholder.user and not each.state.is_final for each in records):
        return True
    accepted = AcceptedJob(job.placeholder.directory, job.accepted_at)
    return reused_ids.replaces_unseen(accepted, records)


@transaction.atomic
def add_ended_placeholder(cluster: Cluster, job: UnseenJob, now: datetime) -> int:
    """Add an ended entry for a job whose id now belongs to another job, and return its key."""
    record = replace(job.placeholder, state=State.ENDED, reason=reused_ids.REASON)
    row = from_records.as_entry(cluster.id, f"{record.id} replaced", record, now)
    row.digest, row.is_listed = "", False
    row.save()
    entry_counts.mark_keys_stale([(cluster.id, row.key)])
    return row.key


@transaction.atomic
def add_placeholder(cluster: Cluster, job: UnseenJob, now: datetime) -> StoredEntry:
    """Add an entry for a job that the poll did not find.

    The entry is missing from the start, and so is treated like any job that has vanished.
    """
    slot = job.placeholder.id
    same_id = QueueEntry.objects.filter(cluster=cluster.id, slot=slot, is_listed=True)
    departures.retire(same_id, now, recheck_at=None)
    row = from_records.as_entry(cluster.id, slot, job.placeholder, now)
    row.digest, row.was_stopped = "", job.was_stopped
    row.save()
    entry_counts.mark_keys_stale([(cluster.id, row.key)])
    return stored_entries.by_slot(same_id)[slot]
