"""Brings the database's copy of a queue up to date.

Everything is asked of the scheduler before anything is written, so a poll that fails changes no
job. Only what differs is written.
"""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from jobs.active import (
    asking,
    batches,
    census,
    departures,
    entries,
    known,
    links,
    saving,
    stirred,
    tallies,
)
from jobs.active.known import Known
from jobs.active.models import QueueEntry
from jobs.clusters import sight, unix_accounts
from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability
from scheduler.adapters.replies import in_batches
from scheduler.records import JobRecord, Listing
from scheduler.states import Cause, State

logger = logging.getLogger(__name__)

_logged: dict[str, set[str]] = {}  # by cluster, the entries that its last poll could not read


class Expected(NamedTuple):
    """A job that the scheduler has accepted, and that no poll has seen."""

    stand_in: JobRecord  # for if it is not found
    sent_at: datetime
    was_stopped: bool = False


class Update(NamedTuple):
    changed_ids: set[str]  # of submissions
    unreadable: int


def update(cluster: Cluster, adapter: Adapter, expected: Collection[Expected] = ()) -> Update:
    stored = QueueEntry.with_batches.filter(cluster=cluster.id)
    rechecks = stored.filter(recheck_at__lte=timezone.now())
    rechecked = known.by_slot(rechecks)
    unseen = {each.stand_in.id: each.sent_at for each in expected}
    given_up = known.by_slot(stored.filter(recheck_at__isnull=False, submitted_at=None))
    in_question = [*unseen, *(each.submission_id for each in rechecked.values())]
    listing, listed = stirred.narrow(_listing(cluster, adapter), stored, in_question)
    answer = asking.complete(adapter, listing, listed, rechecked.values(), unseen)
    _log_once(cluster, answer.unreadable)

    earlier = _earlier(cluster, answer.records, listed) | listed
    records = {
        slot: record
        for slot, record in zip(
            answer.records, _with_groups(cluster, adapter, answer.records.values()), strict=True
        )
        if not (slot in earlier and earlier[slot].is_newer_than(record))
    }
    changed = {slot: each for slot, each in records.items() if _differs(earlier.get(slot), each)}
    accounted_for = answer.in_doubt | {record.submission_id for record in records.values()}
    watched = rechecked | listed
    stand_ins = {slot: each for slot, each in (given_up | listed).items() if each.is_stand_in}
    missing = [
        each
        for slot, each in watched.items()
        if not (slot in records or each.is_batch or each.submission_id in answer.in_doubt)
        and not (each.is_stand_in and each.submission_id in accounted_for)
    ]

    now, delay = timezone.now(), timedelta(seconds=adapter.outcome_delay_seconds)
    changed_ids = {record.submission_id for record in changed.values()}
    batch_keys, new = batches.assign(cluster.id, records.values(), changed_ids, stand_ins, now)
    changed |= {slot: record for slot, record in records.items() if record.submission_id in new}
    _store(cluster, changed, earlier, stand_ins, batch_keys, now)
    saving.note_added(sum(slot not in earlier for slot in changed))
    missing += [
        _stand_in(cluster, each, now) for each in expected if each.stand_in.id not in accounted_for
    ]
    departures.note(missing, records.values(), delay, now)
    departures.postpone(rechecks, now)
    changed_ids |= tallies.sum_up_stale(cluster.id, delay, now)
    census.take(cluster.id)
    return Update(changed_ids, len(answer.unreadable))


def _listing(cluster: Cluster, adapter: Adapter) -> Listing:
    listing = sight.full_listing(cluster, adapter)
    return replace(listing, jobs=tuple(_with_groups(cluster, adapter, listing.jobs)))


def _earlier(
    cluster: Cluster, records: Mapping[str, JobRecord], listed: Mapping[str, Known]
) -> dict[str, Known]:
    found: dict[str, Known] = {}
    for slots in in_batches([slot for slot in records if slot not in listed]):
        found |= known.by_slot(QueueEntry.objects.filter(cluster=cluster.id, slot__in=slots))
    return found


def _with_groups(
    cluster: Cluster, adapter: Adapter, records: Collection[JobRecord]
) -> Collection[JobRecord]:
    if Ability.UNIX_GROUPS in adapter.abilities:
        return records
    users = {record.user for record in records if not record.group}
    groups = unix_accounts.primary_groups(cluster, adapter.run, users)
    return [
        record if record.group else replace(record, group=groups.get(record.user, ""))
        for record in records
    ]


def _differs(old: Known | None, record: JobRecord) -> bool:
    return old is None or old.missing_since is not None or old.digest != entries.digest(record)


def _store(
    cluster: Cluster,
    changed: Mapping[str, JobRecord],
    earlier: Mapping[str, Known],
    stand_ins: Mapping[str, Known],
    batch_keys: Mapping[str, int],
    now: datetime,
) -> None:
    for slots in in_batches(list(changed)):
        rows, replaced, other_ranges = [], [], []
        for slot in slots:
            record = changed[slot]
            row = entries.as_entry(cluster.id, slot, record, now)
            row.batch_id = batch_keys.get(record.submission_id)
            row.obstacle = entries.obstacle(record, cluster.adapter_class)
            if stand_in := stand_ins.get(record.submission_id):
                if row.batch_id is None:  # else the batch has taken its place
                    row.key = stand_in.key
            elif old := earlier.get(slot):
                if old.is_other_range(record):
                    other_ranges.append(old.key)
                elif old.is_same_job(record):
                    row.key, row.batch_id = old.key, old.batch_id or row.batch_id
                    row.submitted_at = row.submitted_at or old.submitted_at
                    if old.was_stopped and record.cause is Cause.SIGNAL:  # the stop's own signal
                        row.state, row.cause = State.CANCELLED, ""
                else:
                    replaced.append(old.key)
            rows.append(row)
        with transaction.atomic():
            # Their ids now mean other jobs, so there is no use in asking about them again.
            departures.retire(QueueEntry.objects.filter(key__in=replaced), now, recheck_at=None)
            census.mark(QueueEntry.objects.filter(key__in=other_ranges))
            QueueEntry.objects.filter(key__in=other_ranges).delete()
            saving.save(rows)
            links.remember(rows)
            tallies.mark_stale(QueueEntry.objects.filter(key__in=[row.key for row in rows]))


@transaction.atomic
def _stand_in(cluster: Cluster, expected: Expected, now: datetime) -> Known:
    """It is missing from the start, and so takes the way of any job that has left no trace."""
    slot = expected.stand_in.id
    same_id = QueueEntry.objects.filter(cluster=cluster.id, slot=slot, is_listed=True)
    departures.retire(same_id, now, recheck_at=None)
    row = entries.as_entry(cluster.id, slot, expected.stand_in, now)
    row.digest, row.was_stopped = "", expected.was_stopped
    row.save()
    census.mark_keys([(cluster.id, row.key)])
    return known.by_slot(same_id)[slot]


def _log_once(cluster: Cluster, unreadable: set[str]) -> None:
    for text in sorted(unreadable - _logged.get(cluster.id, set())):
        logger.warning("%s listed an entry that cannot be read: %r", cluster.title, text[:500])
    _logged[cluster.id] = unreadable
