"""Tells a job from a later one with the same id, as after a scheduler has lost its state.

Mistaking one job for two is harmful as well, because its run would be ended. So a difference that a
requeue, a coarse clock or a renaming can explain is not taken as proof of a later job.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from jobs.active.entries.from_records import storable
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.models import QueueEntry
from scheduler.adapters.base import Adapter
from scheduler.model.records import JobRecord

# How far a cluster's clock may be ahead of this machine's. It is used when only their submit times
# tell two jobs apart.
MAX_CLOCK_LEAD = timedelta(minutes=1)
REASON = "Its id now belongs to another job"


class AcceptedJob(NamedTuple):
    """Where and when a job was submitted that the scheduler accepted but no poll has seen."""

    directory: str
    accepted_at: datetime | None  # by this machine's clock


def by_submission(records: Iterable[JobRecord]) -> dict[str, list[JobRecord]]:
    """Group the records by submission id, so that an array's tasks are together."""
    grouped = defaultdict(list)
    for record in records:
        grouped[record.submission_id].append(record)
    return dict(grouped)


def find_reused(
    listed: Iterable[StoredEntry],
    records: Mapping[str, Collection[JobRecord]],
    sent_at: Mapping[str, datetime],
    adapter: type[Adapter],
) -> set[str]:
    """Return the ids of the active submissions whose id now belongs to another job.

    `sent_at` has, by id, the times at which the jobs that no poll has seen were submitted.
    """
    latest: dict[str, StoredEntry] = {}
    for each in sorted(listed, key=lambda each: each.changed_at):
        if each.is_active or each.is_placeholder:
            latest[each.submission_id] = each
    return {
        submission_id
        for submission_id, old in latest.items()
        if (submission_id in sent_at and old.changed_at < sent_at[submission_id])
        or replaces_entry(old, records.get(submission_id, ()), adapter)
    }


def replaces_entry(
    old: StoredEntry, records: Collection[JobRecord], adapter: type[Adapter]
) -> bool:
    """Tell whether the records that have an entry's submission id are those of a later job."""
    job = _earliest([each for each in records if not old.is_newer_than(each)])
    if job is None:
        return False
    if storable(job.user) != old.user:
        # For a placeholder, another user's ended job may be an earlier holder of the id.
        return not (old.is_placeholder and job.state.is_final)
    if old.is_placeholder:
        return replaces_unseen(AcceptedJob(old.directory, old.changed_at), records)
    existed_at = max(filter(None, [old.submitted_at, old.started_at]), default=None)
    if not (job.submitted_at and existed_at):
        return False
    if (job.submitted_at - existed_at).total_seconds() <= adapter.timing.submit_time_error_seconds:
        return False
    is_task = old.is_batch or old.scheduler_id != old.submission_id
    both_are_arrays = is_task and job.id != job.submission_id
    if job.restarts or (both_are_arrays and not adapter.timing.tasks_share_submit_time):
        is_in_same_directory = bool(job.directory) and storable(job.directory) == old.directory
        return storable(job.name) != old.name and not is_in_same_directory
    return True


def replaces_unseen(accepted: AcceptedJob, records: Collection[JobRecord]) -> bool:
    """Tell whether the records that have an unseen job's id are those of a later job."""
    job = _earliest(records)
    if job is None or not (job.submitted_at and accepted.accepted_at) or job.restarts:
        return False
    # A time in the future shows that the two clocks cannot be compared.
    if not accepted.accepted_at < job.submitted_at <= timezone.now():
        return False
    # Only the last names are compared, as the scheduler may have resolved links in the path.
    names = {posixpath.basename(each.rstrip("/")) for each in (job.directory, accepted.directory)}
    is_elsewhere = bool(job.directory) and len(names) > 1
    return is_elsewhere or job.submitted_at - accepted.accepted_at > MAX_CLOCK_LEAD


def has_successor(entry: QueueEntry) -> bool:
    """Tell whether the mirror has a later job with this entry's id."""
    later = QueueEntry.with_batches.filter(
        cluster=entry.cluster,
        submission_id=entry.submission_id,
        batch=None,
        key__gt=entry.batch_id or entry.key,
    )
    return not entry.is_active and later.exists()


def _earliest(records: Collection[JobRecord]) -> JobRecord | None:
    """Pick the record that best tells when the job which now has the id was submitted.

    Accounting may add tasks of an earlier job, and a requeue gives a task a new submit time.
    """

    def rank(job: JobRecord) -> tuple[bool, bool, float]:
        submitted = job.submitted_at.timestamp() if job.submitted_at else float("inf")
        return job.state.is_final, job.restarts > 0, submitted

    return min(records, key=rank, default=None)
