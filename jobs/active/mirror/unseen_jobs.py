"""Entries that stand in for jobs which the scheduler has accepted, and which no poll finds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from jobs.active.entries import entry_counts, from_records, reused_ids, stored_entries
from jobs.active.entries.reused_ids import Acceptance
from jobs.active.entries.stored_entries import Known
from jobs.active.mirror import departures
from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.records import JobRecord
from scheduler.model.states import State


class Expected(NamedTuple):
    """A job that the scheduler has accepted, and that no poll has seen."""

    stand_in: JobRecord  # for if it is not found
    sent_at: datetime
    was_stopped: bool = False
    accepted_at: datetime | None = None
    reference: int = 0  # by which the caller knows it


def is_replaced(
    expected: Expected, last_sent_at: Mapping[str, datetime], records: Collection[JobRecord]
) -> bool:
    """Tell whether the job's id has gone to a later job, given the records with that id."""
    if expected.sent_at < last_sent_at[expected.stand_in.id]:  # another was given its id later
        return True
    if any(each.user != expected.stand_in.user and not each.state.is_final for each in records):
        return True
    accepted = Acceptance(expected.stand_in.directory, expected.accepted_at)
    return reused_ids.replaces_unseen(accepted, records)


@transaction.atomic
def add_ended_stand_in(cluster: Cluster, expected: Expected, now: datetime) -> int:
    """Add an entry for a job whose id another has, beside that job's, and return its key."""
    record = replace(expected.stand_in, state=State.ENDED, reason=reused_ids.REASON)
    row = from_records.as_entry(cluster.id, f"{record.id} replaced", record, now)
    row.digest, row.is_listed = "", False
    row.save()
    entry_counts.mark_keys([(cluster.id, row.key)])
    return row.key


@transaction.atomic
def add_stand_in(cluster: Cluster, expected: Expected, now: datetime) -> Known:
    """It is missing from the start, and so takes the way of any job that has left no trace."""
    slot = expected.stand_in.id
    same_id = QueueEntry.objects.filter(cluster=cluster.id, slot=slot, is_listed=True)
    departures.retire(same_id, now, recheck_at=None)
    row = from_records.as_entry(cluster.id, slot, expected.stand_in, now)
    row.digest, row.was_stopped = "", expected.was_stopped
    row.save()
    entry_counts.mark_keys([(cluster.id, row.key)])
    return stored_entries.by_slot(same_id)[slot]
