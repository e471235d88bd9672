"""Brings the mirror of one cluster's queue up to date. Every poll calls `update`.

The scheduler is asked everything before anything is written, so a poll that fails changes no job.
Only the entries that have changed are written.
"""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.active.entries import (
    bulk_write,
    dependencies,
    entry_counts,
    from_records,
    in_lookup,
    reused_ids,
    stored_entries,
)
from jobs.active.entries.stored_entries import StoredEntry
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
from jobs.active.mirror.poll_request import PollResult
from jobs.active.mirror.unseen_jobs import UnseenJob
from jobs.active.models import EarlierAttempt, QueueEntry
from jobs.clusters.accounts import unix_accounts
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import poller_access
from jobs.prepared_queries import Prepared
from scheduler.adapters.base import Adapter
from scheduler.chunks import in_chunks
from scheduler.model.lazy_listing import LazyListing
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State

logger = logging.getLogger(__name__)

# The records that the last poll could not read, by cluster id, so that each is logged once.
_logged: dict[str, set[str]] = {}


class UpdateResult(NamedTuple):
    changed_ids: set[str]  # The ids of the submissions that have changed.
    unreadable: int  # The number of records that could not be read.
    # The keys of the entries made for unseen jobs whose id another job has, by
    # `UnseenJob.reference`.
    replaced: dict[int, int]


class _Awaited(NamedTuple):
    """The jobs that a poll must account for, even if its listing lacks them."""

    expected: Collection[UnseenJob]
    rechecked: dict[str, StoredEntry]  # by slot
    retired_unseen: dict[str, StoredEntry]  # by slot

    @property
    def sent_at(self) -> dict[str, datetime]:
        """When each id of an expected job was last given to a submit."""
        in_order = sorted(self.expected, key=lambda each: each.sent_at)
        return {each.placeholder.id: each.sent_at for each in in_order}

    @property
    def submission_ids(self) -> list[str]:
        entries = [*self.rechecked.values(), *self.retired_unseen.values()]
        return [*self.sent_at, *(each.submission_id for each in entries)]


def update(
    cluster: Cluster, adapter: Adapter, expected: Collection[UnseenJob] = ()
) -> UpdateResult:
    """Poll the scheduler, and write what has changed to the mirror.

    `expected` has the jobs that were submitted from My Jobs and that no poll has seen yet.
    """
    began_at = timezone.now()
    awaited = _Awaited(
        expected,
        rechecked=stored_entries.values_by_slot(_to_recheck(cluster.id, began_at)),
        retired_unseen=stored_entries.values_by_slot(_retired_unseen(cluster.id)),
    )
    listing = _listing(cluster, adapter)
    listed, parts = changed_submissions.find(cluster.id, listing, awaited.submission_ids)
    result = poll_request.complete(
        adapter, next(parts), listed, awaited.rechecked.values(), awaited.sent_at
    )

    changed_ids, replaced = _apply(cluster, adapter, result, listed, awaited)
    for new in parts:
        only_listed = poll_request.without_look_ups(new)
        changed_ids |= _apply(cluster, adapter, only_listed, {}, _Awaited((), {}, {}))[0]
    now = timezone.now()
    if awaited.rechecked:
        due = QueueEntry.with_batches.filter(cluster=cluster.id, recheck_at__lte=began_at)
        departures.postpone_rechecks(due, now)
    changed_ids |= batch_totals.sum_up_stale(cluster, _outcome_delay(adapter), now)
    entry_counts.recount_stale(cluster.id)
    unreadable = {*listing.unreadable, *result.unreadable}
    _log_once(cluster, unreadable)
    return UpdateResult(changed_ids, len(unreadable), replaced)


def _apply(
    cluster: Cluster,
    adapter: Adapter,
    result: PollResult,
    listed: dict[str, StoredEntry],
    awaited: _Awaited,
) -> tuple[set[str], dict[int, int]]:
    """Write the records of whole submissions, and return what `UpdateResult` says of them."""
    expected, rechecked, retired_unseen = awaited
    unseen = awaited.sent_at
    earlier = _unlisted_entries(cluster, result.records, listed) | listed
    records = {
        slot: earlier[slot].with_known_exit_code(record) if slot in earlier else record
        for slot, record in zip(
            result.records, _with_groups(cluster, adapter, result.records.values()), strict=True
        )
        if not ((old := earlier.get(slot)) and old.is_newer_than(record))
        and not (old and old.knows_more_than(record))
    }
    submissions = reused_ids.by_submission(records.values())
    now = timezone.now()

    # End the jobs whose ids now belong to other jobs.
    reused = reused_ids.find_reused(
        (retired_unseen | listed).values(), submissions, unseen, type(adapter)
    )
    if reused:
        _retire_submissions(cluster, reused, now)
        earlier, listed, rechecked, retired_unseen = (
            {slot: each for slot, each in found.items() if each.submission_id not in reused}
            for found in (earlier, listed, rechecked, retired_unseen)
        )
    replaced = {
        each.reference: unseen_jobs.add_ended_placeholder(cluster, each, now)
        for each in expected
        if unseen_jobs.is_replaced(each, unseen, submissions.get(each.placeholder.id, ()))
    }

    # Work out which entries have changed and which are missing.
    changed = {slot: each for slot, each in records.items() if _differs(earlier.get(slot), each)}
    unchanged = {earlier[slot].key: each for slot, each in records.items() if slot not in changed}
    accounted_for = result.in_doubt | submissions.keys()
    placeholders = {
        slot: each for slot, each in (retired_unseen | listed).items() if each.is_placeholder
    }
    missing = [
        each
        for slot, each in (rechecked | listed).items()
        if not (slot in records or each.is_batch or each.submission_id in result.in_doubt)
        and not (each.is_placeholder and each.submission_id in accounted_for)
    ]

    # Write the changes, and then the totals that follow from them.
    changed_ids = {record.submission_id for record in changed.values()}
    batch_keys, new = batches.assign(
        cluster.id, records.values(), changed_ids, placeholders, now, reused
    )
    changed |= {slot: record for slot, record in records.items() if record.submission_id in new}
    for slot in departed_tasks.add_entries(
        cluster,
        listed,
        {each: submissions.get(each, []) for each in result.looked_up - result.in_doubt},
        never_started=result.has_all_started_tasks,
        now=now,
    ):
        changed.pop(slot, None)
    _store(cluster, changed, earlier, placeholders, batch_keys, now)
    attempts.store_accounted(unchanged)
    bulk_write.analyze_if_many(sum(slot not in earlier for slot in changed))
    missing += [
        unseen_jobs.add_placeholder(cluster, each, now)
        for each in expected
        if each.placeholder.id not in accounted_for and each.reference not in replaced
    ]
    departures.handle_missing(missing, records.values(), _outcome_delay(adapter), now)
    return changed_ids | reused, replaced


def _outcome_delay(adapter: Adapter) -> timedelta:
    return timedelta(seconds=adapter.timing.outcome_delay_seconds)


@Prepared
def _to_recheck(cluster_id: str, now: datetime) -> QuerySet[QueueEntry, Any]:
    stored = QueueEntry.with_batches.filter(cluster=cluster_id)
    return stored_entries.values(stored.filter(recheck_at__lte=now))


@Prepared
def _retired_unseen(cluster_id: str) -> QuerySet[QueueEntry, Any]:
    stored = QueueEntry.with_batches.filter(cluster=cluster_id)
    return stored_entries.values(stored.filter(recheck_at__isnull=False, submitted_at=None))


@transaction.atomic
def _retire_submissions(cluster: Cluster, submission_ids: set[str], now: datetime) -> None:
    """End the jobs whose ids were reused, so that no task joins them and none is rechecked."""
    for ids in in_chunks(sorted(submission_ids)):
        rows = QueueEntry.with_batches.filter(cluster=cluster.id, submission_id__in=ids)
        # The stop may have been meant for the later job.
        rows.filter(is_active=True).update(was_stopped=False)
        departures.retire(
            rows.filter(is_batch=False), now, recheck_at=None, reason=reused_ids.REASON
        )
        arrays = rows.filter(is_batch=True, is_active=True).values_list("key", flat=True)
        batch_totals.sum_up(cluster, list(arrays), timedelta(0), now)
        rows.exclude(recheck_at=None).update(recheck_at=None)


def _listing(cluster: Cluster, adapter: Adapter) -> LazyListing:
    listing = poller_access.full_listing(cluster, adapter)
    if adapter.reporting.unix_groups:
        return listing
    whole = listing.whole()
    return LazyListing.of(replace(whole, jobs=tuple(_with_groups(cluster, adapter, whole.jobs))))


def _unlisted_entries(
    cluster: Cluster, records: Mapping[str, JobRecord], listed: Mapping[str, StoredEntry]
) -> dict[str, StoredEntry]:
    """Return the stored entries, no longer listed, that have the slots of these records."""
    if not (slots := [slot for slot in records if slot not in listed]):
        return {}
    rows = QueueEntry.objects.filter(cluster=cluster.id, slot__in=in_lookup.of_texts(slots))
    return stored_entries.by_slot(rows)


def _with_groups(
    cluster: Cluster, adapter: Adapter, records: Collection[JobRecord]
) -> Collection[JobRecord]:
    """Fill in each owner's primary Unix group, if the scheduler does not report groups."""
    if adapter.reporting.unix_groups:
        return records
    users = {record.user for record in records if not record.group}
    groups = unix_accounts.primary_groups(cluster, adapter.run, users)
    return [
        record if record.group else replace(record, group=groups.get(record.user, ""))
        for record in records
    ]


def _differs(old: StoredEntry | None, record: JobRecord) -> bool:
    return old is None or old.missing_since is not None or old.digest != from_records.digest(record)


def _store(
    cluster: Cluster,
    changed: Mapping[str, JobRecord],
    earlier: Mapping[str, StoredEntry],
    placeholders: Mapping[str, StoredEntry],
    batch_keys: Mapping[str, int],
    now: datetime,
) -> None:
    """Write the changed records, each over its job's entry or as a new entry."""
    for slots in in_chunks(list(changed)):
        rows, replaced, other_ranges, interrupted = [], [], [], []
        for slot in slots:
            record, same = changed[slot], None
            row = from_records.as_entry(cluster.id, slot, record, now)
            row.batch_id = batch_keys.get(record.submission_id)
            row.obstacle = from_records.obstacle(record, cluster.adapter_class)
            if placeholder := placeholders.get(record.submission_id):
                if row.batch_id is None:  # otherwise the batch has taken the placeholder's key
                    row.key = placeholder.key
            elif old := earlier.get(slot):
                if old.is_other_range(record):
                    other_ranges.append(old.key)
                elif old.is_same_job(record) and not old.vanished_before(row.batch_id):
                    same = old
                    row.key, row.batch_id = old.key, old.choose_batch(row.batch_id)
                    row.submitted_at = row.submitted_at or old.submitted_at
                    # The signal that ended the job came from the user's stop.
                    if old.was_stopped and record.cause is Cause.SIGNAL:
                        row.state, row.cause = State.CANCELLED, ""
                else:
                    replaced.append(old.key)
            if attempt := attempts.carry_over(row, record, same, now):
                interrupted.append(attempt)
            if cluster.adapter_class.reporting.earlier_attempts:
                row.recheck_at = attempts.recheck_time(record, same, now)
            rows.append(row)
        with transaction.atomic():
            if replaced:  # Their ids now belong to other jobs, so they are not rechecked.
                departures.retire(QueueEntry.objects.filter(key__in=replaced), now, recheck_at=None)
            if other_ranges:
                departures.delete_ranges(QueueEntry.objects.filter(key__in=other_ranges))
            batch_totals.save_and_mark_stale(rows)
            EarlierAttempt.objects.bulk_create(interrupted)
            attempts.store_accounted({row.key: changed[row.slot] for row in rows})
            dependencies.store(rows)


def _log_once(cluster: Cluster, unreadable: set[str]) -> None:
    for text in sorted(unreadable - _logged.get(cluster.id, set())):
        logger.warning("%s listed an entry that cannot be read: %r", cluster.title, text[:500])
    _logged[cluster.id] = unreadable
