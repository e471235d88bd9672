"""Records how long jobs really ran: their attempts before a requeue, and their suspensions.

Times that the scheduler gives are used as they are. Where it gives none, the times are those at
which polls saw the changes.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from datetime import datetime, timedelta

from django.db import transaction

from jobs.active.entries import from_records
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.models import EarlierAttempt, QueueEntry
from scheduler.adapters.shared.states import WAITING
from scheduler.chunks import in_chunks
from scheduler.model.records import AttemptRecord, JobRecord
from scheduler.model.states import State

# A scheduler's queue and its accounting may differ by this much on when an attempt started.
START_TOLERANCE = timedelta(seconds=1)
_FIELDS = [field.name for field in fields(AttemptRecord)]


def carry_over(
    row: QueueEntry, record: JobRecord, old: StoredEntry | None, now: datetime
) -> EarlierAttempt | None:
    """Set the suspension times of `row` from what polls have seen so far.

    If the job has been requeued since the last poll, return its interrupted attempt, unsaved.
    """
    attempt = old and _interrupted_attempt(old, record, now)
    same_attempt = None if attempt else old
    if record.state is State.SUSPENDED:
        row.suspended_at = (
            record.suspended_at or (same_attempt and same_attempt.suspended_at) or now
        )
    if same_attempt and record.suspended_seconds is None:
        until = None if row.suspended_at else record.ended_at or now
        row.suspended_seconds = _suspended_seconds(same_attempt, until)
        if row.suspended_seconds:
            row.efficiency = from_records.efficiency(
                replace(record, suspended_seconds=row.suspended_seconds)
            )
    return attempt


def recheck_time(record: JobRecord, old: StoredEntry | None, now: datetime) -> datetime | None:
    """Return when to ask accounting for a job's earlier attempts, or None if there is no need."""
    if not record.restarts:
        return None
    if old and (old.restarts, old.state) == (record.restarts, record.state):
        return old.recheck_at
    return now


def store_accounted(jobs: Mapping[int, JobRecord]) -> None:
    """Store the attempts that accounting gives, in place of those that polls saw.

    `jobs` has the records by the key of their entry.
    """
    for keys in in_chunks([key for key, job in jobs.items() if job.earlier_attempts]):
        with transaction.atomic():
            _replace_attempts({key: jobs[key] for key in keys})


def _replace_attempts(jobs: Mapping[int, JobRecord]) -> None:
    lacking = {(key, each) for key, job in jobs.items() for each in job.earlier_attempts}
    outdated = []
    for pk, key, *values in EarlierAttempt.objects.filter(entry__in=jobs).values_list(
        "pk", "entry", *_FIELDS
    ):
        stored = AttemptRecord(**dict(zip(_FIELDS, values, strict=True)))
        if (key, stored) in lacking:
            lacking.remove((key, stored))
        elif _covers(jobs[key], stored):
            outdated.append(pk)
    for pks in in_chunks(outdated):
        EarlierAttempt.objects.filter(pk__in=pks).delete()
    EarlierAttempt.objects.bulk_create(
        EarlierAttempt(entry_id=key, **asdict(attempt)) for key, attempt in lacking
    )
    complete = [key for key, job in jobs.items() if len(job.earlier_attempts) >= job.restarts]
    rechecked = QueueEntry.objects.filter(key__in=complete, recheck_at__isnull=False)
    rechecked.exclude(digest="").update(recheck_at=None)


def _covers(job: JobRecord, seen: AttemptRecord) -> bool:
    """Tell whether accounting has the attempt of the job that polls have seen."""
    is_complete = len(job.earlier_attempts) >= job.restarts
    return any(
        seen.started_at == each.started_at
        or each.started_at - START_TOLERANCE <= seen.started_at < each.ended_at
        # Grid Engine's queue counts from before a prolog, and its accounting from after it.
        or (is_complete and seen.started_at < each.started_at < seen.ended_at)
        for each in job.earlier_attempts
    )


def _interrupted_attempt(
    old: StoredEntry, record: JobRecord, now: datetime
) -> EarlierAttempt | None:
    """Return the stored entry's attempt if the record shows that it was requeued."""
    if old.started_at is None or old.started_at == record.started_at:
        return None
    # Slurm and Grid Engine give the time of a requeue as the new submit time.
    requeued_at = record.submitted_at
    if not (record.restarts and requeued_at and requeued_at > old.started_at):
        requeued_at = None
    if not (record.state in WAITING or record.restarts > old.restarts or requeued_at):
        return None
    noticed_at = now if old.is_active else old.changed_at
    ended_at = old.ended_at or requeued_at or record.started_at or noticed_at
    return EarlierAttempt(
        entry_id=old.key,
        started_at=old.started_at,
        ended_at=max(ended_at, old.started_at),
        suspended_seconds=_suspended_seconds(old, ended_at),
        cpus=old.cpus,
        gpus=old.gpus,
    )


def _suspended_seconds(old: StoredEntry, until: datetime | None) -> int:
    """Return the total time suspended, counting a current suspension only if it ends at `until`."""
    last = (until - old.suspended_at).total_seconds() if until and old.suspended_at else 0
    return old.suspended_seconds + max(round(last), 0)
