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

from jobs.active.entries import (
    bulk_write,
    dependencies,
    entry_counts,
    from_records,
    reused_ids,
    stored_entries,
)
from jobs.active.entries.stored_entries import Known
from jobs.active.mirror import (
    attempts,
    batch_totals,
    batches,
    changed_submissions,
    departed_tasks,
    departures,
    poll_request,
    unseen_jobs,
)
from jobs.active.mirror.unseen_jobs import Expected
from jobs.active.models import EarlierAttempt, QueueEntry
from jobs.clusters.accounts import unix_accounts
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import poller_access
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability
from scheduler.adapters.replies import in_batches
from scheduler.model.records import JobRecord, Listing
from scheduler.model.states import Cause, State

logger = logging.getLogger(__name__)

_logged: dict[str, set[str]] = {}  # by cluster, the entries that its last poll could not read


class Update(NamedTuple):
    changed_ids: set[str]  # of submissions
    unreadable: int
    replaced: dict[int, int]  # by reference, the entries of expected jobs whose id another has


def update(cluster: Cluster, adapter: Adapter, expected: Collection[Expected] = ()) -> Update:
    stored = QueueEntry.with_batches.filter(cluster=cluster.id)
    rechecks = stored.filter(recheck_at__lte=timezone.now())
    rechecked = stored_entries.by_slot(rechecks)
    unseen = {e.stand_in.id: e.sent_at for e in sorted(expected, key=lambda each: each.sent_at)}
    given_up = stored_entries.by_slot(stored.filter(recheck_at__isnull=False, submitted_at=None))
    in_question = [*unseen, *(each.submission_id for each in rechecked.values())]
    listing, listed = changed_submissions.narrow(_listing(cluster, adapter), stored, in_question)
    answer = poll_request.complete(adapter, listing, listed, rechecked.values(), unseen)
    _log_once(cluster, answer.unreadable)

    earlier = _earlier(cluster, answer.records, listed) | listed
    records = {
        slot: record
        for slot, record in zip(
            answer.records, _with_groups(cluster, adapter, answer.records.values()), strict=True
        )
        if not (slot in earlier and earlier[slot].is_newer_than(record))
    }
    submissions = reused_ids.by_submission(records.values())
    now, delay = timezone.now(), timedelta(seconds=adapter.outcome_delay_seconds)

    reused = reused_ids.among((given_up | listed).values(), submissions, unseen, type(adapter))
    if reused:
        _retire_submissions(cluster, reused, now)
        earlier, listed, rechecked, given_up = (
            {slot: each for slot, each in found.items() if each.submission_id not in reused}
            for found in (earlier, listed, rechecked, given_up)
        )
    replaced = {
        each.reference: unseen_jobs.add_ended_stand_in(cluster, each, now)
        for each in expected
        if unseen_jobs.is_replaced(each, unseen, submissions.get(each.stand_in.id, ()))
    }

    changed = {slot: each for slot, each in records.items() if _differs(earlier.get(slot), each)}
    unchanged = {earlier[slot].key: each for slot, each in records.items() if slot not in changed}
    accounted_for = answer.in_doubt | submissions.keys()
    stand_ins = {slot: each for slot, each in (given_up | listed).items() if each.is_stand_in}
    missing = [
        each
        for slot, each in (rechecked | listed).items()
        if not (slot in records or each.is_batch or each.submission_id in answer.in_doubt)
        and not (each.is_stand_in and each.submission_id in accounted_for)
    ]

    changed_ids = {record.submission_id for record in changed.values()}
    batch_keys, new = batches.assign(
        cluster.id, records.values(), changed_ids, stand_ins, now, reused
    )
    changed |= {slot: record for slot, record in records.items() if record.submission_id in new}
    for slot in departed_tasks.add(
        cluster,
        listed,
        {each: submissions.get(each, []) for each in answer.looked_up - answer.in_doubt},
        never_started=answer.has_all_started_tasks,
        now=now,
    ):
        changed.pop(slot, None)
    _store(cluster, changed, earlier, stand_ins, batch_keys, now)
    attempts.store_accounted(unchanged)
    bulk_write.note_added(sum(slot not in earlier for slot in changed))
    missing += [
        unseen_jobs.add_stand_in(cluster, each, now)
        for each in expected
        if each.stand_in.id not in accounted_for and each.reference not in replaced
    ]
    departures.note(missing, records.values(), delay, now)
    if rechecked:
        departures.postpone(rechecks, now)
    changed_ids |= reused | batch_totals.sum_up_stale(cluster, delay, now)
    entry_counts.take(cluster.id)
    return Update(changed_ids, len(answer.unreadable), replaced)


@transaction.atomic
def _retire_submissions(cluster: Cluster, submission_ids: set[str], now: datetime) -> None:
    """End the jobs whose ids now mean others, so that nothing joins them or asks about them."""
    for ids in in_batches(sorted(submission_ids)):
        rows = QueueEntry.with_batches.filter(cluster=cluster.id, submission_id__in=ids)
        rows.filter(is_active=True).update(was_stopped=False)  # that stop may be the later job's
        departures.retire(
            rows.filter(is_batch=False), now, recheck_at=None, reason=reused_ids.REASON
        )
        batch_totals.sum_up(cluster, rows.filter(is_batch=True, is_active=True), timedelta(0), now)
        rows.exclude(recheck_at=None).update(recheck_at=None)


def _listing(cluster: Cluster, adapter: Adapter) -> Listing:
    listing = poller_access.full_listing(cluster, adapter)
    return replace(listing, jobs=tuple(_with_groups(cluster, adapter, listing.jobs)))


def _earlier(
    cluster: Cluster, records: Mapping[str, JobRecord], listed: Mapping[str, Known]
) -> dict[str, Known]:
    found: dict[str, Known] = {}
    for slots in in_batches([slot for slot in records if slot not in listed]):
        found |= stored_entries.by_slot(
            QueueEntry.objects.filter(cluster=cluster.id, slot__in=slots)
        )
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
    return old is None or old.missing_since is not None or old.digest != from_records.digest(record)


def _store(
    cluster: Cluster,
    changed: Mapping[str, JobRecord],
    earlier: Mapping[str, Known],
    stand_ins: Mapping[str, Known],
    batch_keys: Mapping[str, int],
    now: datetime,
) -> None:
    for slots in in_batches(list(changed)):
        rows, replaced, other_ranges, interrupted = [], [], [], []
        for slot in slots:
            record, same = changed[slot], None
            row = from_records.as_entry(cluster.id, slot, record, now)
            row.batch_id = batch_keys.get(record.submission_id)
            row.obstacle = from_records.obstacle(record, cluster.adapter_class)
            if stand_in := stand_ins.get(record.submission_id):
                if row.batch_id is None:  # else the batch has taken its place
                    row.key = stand_in.key
            elif old := earlier.get(slot):
                if old.is_other_range(record):
                    other_ranges.append(old.key)
                elif old.is_same_job(record) and not old.was_lost_before(row.batch_id):
                    same = old
                    row.key, row.batch_id = old.key, old.batch_given(row.batch_id)
                    row.submitted_at = row.submitted_at or old.submitted_at
                    if old.was_stopped and record.cause is Cause.SIGNAL:  # the stop's own signal
                        row.state, row.cause = State.CANCELLED, ""
                else:
                    replaced.append(old.key)
            if attempt := attempts.carry_over(row, record, same, now):
                interrupted.append(attempt)
            if cluster.adapter_class.tells_earlier_attempts:
                row.recheck_at = attempts.ask_at(record, same, now)
            rows.append(row)
        with transaction.atomic():
            # Their ids now mean other jobs, so there is no use in asking about them again.
            departures.retire(QueueEntry.objects.filter(key__in=replaced), now, recheck_at=None)
            if other_ranges:
                departures.delete_ranges(QueueEntry.objects.filter(key__in=other_ranges))
            bulk_write.save(rows)
            EarlierAttempt.objects.bulk_create(interrupted)
            attempts.store_accounted({row.key: changed[row.slot] for row in rows})
            dependencies.remember(rows)
            batch_totals.mark_stale(QueueEntry.objects.filter(key__in=[row.key for row in rows]))


def _log_once(cluster: Cluster, unreadable: set[str]) -> None:
    for text in sorted(unreadable - _logged.get(cluster.id, set())):
        logger.warning("%s listed an entry that cannot be read: %r", cluster.title, text[:500])
    _logged[cluster.id] = unreadable
