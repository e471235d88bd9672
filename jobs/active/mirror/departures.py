"""Ends the entries of jobs that the scheduler no longer lists, and schedules rechecks of them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, Value, When

from jobs.active.entries import stored_entries
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.mirror import batch_totals, departed_tasks
from jobs.active.models import Action, QueueEntry
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State

FIRST_RECHECK = timedelta(seconds=20)
RECHECK_FOR = timedelta(days=7)
RECHECK_ATTEMPTS_FOR = timedelta(minutes=5)


def handle_missing(
    missing: Sequence[StoredEntry], records: Collection[JobRecord], delay: timedelta, now: datetime
) -> None:
    """Deal with the entries for which this poll found no record.

    Accounting may be late by up to `delay`. Until then a job stays as it was last seen, and after
    that it is retired.
    """
    superseded = _superseded_ranges(missing, records)
    for rows in stored_entries.chunked_rows(superseded):
        delete_ranges(rows)

    def is_awaited(each: StoredEntry) -> bool:
        leaves_no_record = each.was_stopped and not each.started_at
        is_early = now - (each.missing_since or now) < delay
        return each.is_active and is_early and not leaves_no_record

    for rows in stored_entries.chunked_rows(each.key for each in missing if is_awaited(each)):
        rows.filter(missing_since=None).update(missing_since=now)
    for rows in stored_entries.chunked_rows(each.key for each in missing if not is_awaited(each)):
        retire(rows, now, recheck_at=now + FIRST_RECHECK)


@transaction.atomic
def delete_ranges(rows: QuerySet[QueueEntry]) -> None:
    """Delete waiting ranges whose tasks now have other entries.

    A pending action on such a range passes to the range's array, against which its id is then
    checked.
    """
    batch_totals.mark_stale(rows)
    array = QueueEntry.objects.filter(key=OuterRef("entry")).values("batch")
    Action.objects.filter(entry__in=rows, status=Action.Status.PENDING).update(
        entry=Subquery(array)
    )
    rows.delete()


@transaction.atomic
def retire(
    rows: QuerySet[QueueEntry], now: datetime, *, recheck_at: datetime | None, reason: str = ""
) -> None:
    """End the entries with no known outcome, or as cancelled if Jobdeck stopped them."""
    active = rows.filter(is_active=True)
    batch_totals.mark_stale(active)
    active.update(
        state=Case(When(was_stopped=True, then=Value(State.CANCELLED)), default=Value(State.ENDED)),
        is_active=False,
        native_state="",
        reason=reason,
        obstacle=Case(When(obstacle=Obstacle.DEPENDENCY_NEVER, then="obstacle"), default=Value("")),
        digest="",
        changed_at=now,
        recheck_at=recheck_at,
        missing_since=None,
    )
    rows.filter(is_listed=True).update(is_listed=False)


def postpone_rechecks(rechecks: QuerySet[QueueEntry], now: datetime) -> None:
    """Set the time of the entries' next recheck, or give up on those that are too old.

    Accounting can be late or down, so it is asked again at ever longer intervals.
    """
    lacks_attempts = Q(is_batch=False) & ~Q(digest="")
    time_limits = (
        (Q(is_batch=True, is_active=True), timedelta(0)),  # It is rechecked when it ends.
        (lacks_attempts, RECHECK_ATTEMPTS_FOR),
        (Q(), RECHECK_FOR),
    )
    for kind, longest in time_limits:
        rows = rechecks.filter(kind)
        for changed_at in set(rows.values_list("changed_at", flat=True)):
            age = now - changed_at
            later = None if age >= longest else now + max(age, FIRST_RECHECK)
            rows.filter(changed_at=changed_at).update(recheck_at=later)


@transaction.atomic
def apply_exit_codes(entry: QueueEntry, exit_codes: Mapping[str, int], now: datetime) -> None:
    """Give the vanished job or tasks of `entry` the exit codes that they wrote, given by id."""
    rows = entry.tasks.all() if entry.is_batch else QueueEntry.objects.filter(key=entry.key)
    departed = rows.filter(state=State.ENDED) | rows.exclude(missing_since=None)
    for job in departed.filter(was_stopped=False):
        code = exit_codes.get(job.scheduler_id)
        if job.scheduler_id == job.submission_id:  # no poll has seen its steps
            code = max(exit_codes.values(), default=None)
        if code is not None:
            row = QueueEntry.objects.filter(key=job.key)
            retire(row, now, recheck_at=None)
            batch_totals.mark_stale(row)
            state, cause = (State.FAILED, Cause.EXIT_CODE) if code else (State.COMPLETED, "")
            row.update(state=state, cause=cause, exit_code=code, recheck_at=None)


def _superseded_ranges(missing: Iterable[StoredEntry], records: Iterable[JobRecord]) -> list[int]:
    """Return the keys of the missing ranges whose array the scheduler still knows.

    The tasks of such a range have got entries of their own.
    """
    ranges = [each for each in missing if each.is_range]
    ids = {each.submission_id for each in ranges}
    tasks = [record for record in records if record.submission_id in ids]
    owners = {(task.submission_id, task.user) for task in tasks}
    submissions = {(task.submission_id, task.submitted_at) for task in tasks}
    return [
        each.key
        for each in ranges
        if (each.is_active and (each.submission_id, each.user) in owners)
        # This range was retired, and without indices it cannot be reduced to the tasks that
        # accounting still lacks.
        or (
            each.state == State.ENDED
            and (each.submission_id, each.submitted_at) in submissions
            and not departed_tasks.indices_of(each.scheduler_id, each.indices)
        )
    ]
