"""Sums up the tasks of an array or other batch in the batch's own entry."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Coalesce

from jobs.active.entries import bulk_write, entry_counts, from_records, in_lookup
from jobs.active.mirror import departed_tasks, task_groups
from jobs.active.mirror.task_groups import BatchTasks, TaskGroup
from jobs.active.models import Action, QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.prepared_queries import Prepared
from scheduler.chunks import in_chunks
from scheduler.model.controls import Control
from scheduler.model.states import QUEUE_STATES, State

# A batch is in the first of these states that one of its tasks is in.
PRECEDENCE = [*QUEUE_STATES, State.FAILED, State.CANCELLED, State.ENDED, State.COMPLETED]
# The limit on the different node lists, or sites, in a batch's search text.
MAX_SEARCHED_VALUES = 500
BATCHES_AT_ONCE = 250


class TaskTotals(NamedTuple):
    """The number of a batch's tasks in each state."""

    seen: dict[str, int]  # Only the tasks that the scheduler has reported.
    counts: dict[str, int]  # All tasks, including those that left without a record.
    is_size_known: bool  # The scheduler has said how many tasks the batch has.

    @property
    def is_over(self) -> bool:
        return not any(state in self.counts for state in QUEUE_STATES)

    @property
    def unexplained(self) -> int:
        """Return how many tasks have left the queue without any record of how they ended."""
        return self.counts.get(State.ENDED, 0) - self.seen.get(State.ENDED, 0)


def mark_stale(rows: QuerySet[QueueEntry]) -> None:
    """Mark the stored counts and the batches of these entries as out of date.

    Code that changes or deletes entries must call this in the same transaction.
    """
    _mark_stale(list(rows.values_list("cluster", "key", "batch")))


def save_and_mark_stale(rows: Sequence[QueueEntry]) -> None:
    """Save whole entries, and do for them what `mark_stale` does. It needs a transaction."""
    bulk_write.save(rows)
    _mark_stale([(row.cluster, row.key, row.batch_id) for row in rows])


def _mark_stale(found: Sequence[tuple[str, int, int | None]]) -> None:
    entry_counts.mark_keys_stale((cluster_id, key) for cluster_id, key, _ in found)
    if batches := {batch for *_, batch in found if batch}:
        QueueEntry.with_batches.filter(key__in=in_lookup.of_keys(batches)).update(digest="")


def sum_up_stale(cluster: Cluster, delay: timedelta, now: datetime) -> set[str]:
    """Sum up the cluster's stale batches, and return their submission ids.

    `delay` is the time by which the scheduler's accounting may be late.
    """
    return sum_up(cluster, _stale_keys(cluster.id), delay, now)


def sum_up(cluster: Cluster, keys: Sequence[int], delay: timedelta, now: datetime) -> set[str]:
    """Sum up the batches with these keys, and return their submission ids."""
    submission_ids: set[str] = set()
    for some in in_chunks(keys, BATCHES_AT_ONCE):
        rows = QueueEntry.with_batches.filter(key__in=some).order_by("key")
        ended_ranges = QueueEntry.objects.filter(
            batch=OuterRef("key"), is_range=True, is_active=False
        )
        for batch in rows.filter(Exists(ended_ranges)):
            with transaction.atomic():
                departed_tasks.remove_duplicates(cluster, batch)
        with transaction.atomic():
            # With the lock, a batch that is marked as stale meanwhile keeps its mark.
            batches = list(rows.select_for_update(no_key=True))
            _store_summaries(batches, delay, now)
        submission_ids.update(each.submission_id for each in batches)
    return submission_ids


@Prepared
def _stale_keys(cluster_id: str) -> QuerySet[QueueEntry, int]:
    stale = QueueEntry.with_batches.filter(cluster=cluster_id, is_batch=True, digest="")
    return stale.values_list("key", flat=True)


def _store_summaries(batches: Sequence[QueueEntry], delay: timedelta, now: datetime) -> None:
    tasks = task_groups.of_batches([each.key for each in batches])
    stopped_whole = _stopped_whole([each for each in batches if each.was_stopped])
    no_longer_stopped = []
    for batch in batches:
        summary = _summary(batch, tasks[batch.key], batch.key in stopped_whole, delay, now)
        for name, value in summary.items():
            setattr(batch, name, value)
        if "was_stopped" in summary:
            no_longer_stopped.append(batch.key)
    bulk_write.save(batches)
    QueueEntry.with_batches.filter(key__in=no_longer_stopped).update(was_stopped=False)
    entry_counts.mark_keys_stale((each.cluster, each.key) for each in batches)


def _summary(
    batch: QueueEntry, tasks: BatchTasks, is_stopped_whole: bool, delay: timedelta, now: datetime
) -> dict[str, Any]:
    """Return the new values of a batch's fields.

    While accounting may still explain tasks that have vanished, the batch keeps its state.
    """
    groups = tasks.groups
    totals = _count_tasks(batch, groups)
    since = batch.missing_since or now
    if totals.is_over and totals.unexplained and batch.is_active and now - since < delay:
        return {"missing_since": since, "recheck_at": now}

    state = next(state for state in PRECEDENCE if state in totals.counts)
    if totals.is_over and is_stopped_whole and State.CANCELLED in totals.counts:
        state = State.CANCELLED
    submitted_at = min(filter(None, (each.submitted_at for each in groups)), default=None)
    started_at = min(filter(None, (each.started_at for each in groups)), default=None)
    ended_at = max(filter(None, (each.ended_at for each in groups)), default=None)
    size_is_a_guess = bool(delay and started_at) and not totals.is_size_known
    sites = _distinct(each.site for each in tasks.places)
    nodes = _distinct(each.nodes for each in tasks.places if each.is_active or totals.is_over)
    without_outcome = {"reason": "", "obstacle": "", "cause": "", "exit_code": None, "signal": None}
    summary = {
        **tasks.first_by_state.get(state, without_outcome),
        "state": state,
        "is_active": not totals.is_over,
        "submitted_at": batch.submitted_at or submitted_at,
        "started_at": started_at,
        "ended_at": ended_at if totals.is_over else None,
        "efficiency": _mean_efficiency(groups),
        "task_count": sum(totals.counts.values()),
        "task_counts": totals.counts,
        "task_states": f",{','.join(sorted(totals.counts))},",
        "queue": ",".join(_distinct(each.queue for each in tasks.places)[:10]),
        "search_text": from_records.search_text(
            [batch.scheduler_id, batch.name, batch.user, batch.account, *sites], nodes
        ),
        "digest": "current",
        "changed_at": now,
        "missing_since": None,
        "recheck_at": _recheck_at(batch, totals, size_is_a_guess, now + delay),
    }
    is_partly_stopped = batch.was_stopped and not is_stopped_whole
    if is_partly_stopped and not any(each.being_stopped for each in groups):
        summary["was_stopped"] = False  # That stop does not explain tasks that vanish later.
    return summary


def _mean_efficiency(groups: Sequence[TaskGroup]) -> float | None:
    measured = sum(each.with_efficiency for each in groups)
    return sum(each.efficiency_total or 0 for each in groups) / measured if measured else None


def _count_tasks(batch: QueueEntry, groups: Iterable[TaskGroup]) -> TaskTotals:
    counts: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    size = 0
    for group in groups:
        counts[group.state] += int(group.tasks)
        seen[group.state] += 0 if group.is_inferred else int(group.tasks)
        size = max(size, group.batch_size or 0)
    # Tasks lack an entry if they left before the first poll, or if their range had no indices.
    if (unseen := max(size, batch.task_count) - counts.total()) > 0:
        before = Counter(batch.task_counts) - counts
        cancelled = unseen - before[State.ENDED] if batch.was_stopped else before[State.CANCELLED]
        cancelled = min(max(cancelled, 0), unseen)
        counts.update({State.CANCELLED: cancelled, State.ENDED: unseen - cancelled})
    return TaskTotals(dict(seen), dict(+counts), is_size_known=bool(size))


def _recheck_at(
    batch: QueueEntry, totals: TaskTotals, size_is_a_guess: bool, caught_up_at: datetime
) -> datetime | None:
    """Return when to ask accounting about the batch again, or None if there is no need.

    If tasks have left unseen, or may have, accounting is asked once it has had time to catch up.
    """
    is_new = not batch.task_counts
    if totals.is_over:
        if sum(totals.counts.values()) == sum(totals.seen.values()):
            return None
        return caught_up_at if batch.is_active or is_new else batch.recheck_at
    ended_before = batch.task_counts.get(State.ENDED, 0)
    more_are_unseen = totals.unexplained and totals.counts[State.ENDED] > ended_before
    is_due = more_are_unseen or (is_new and size_is_a_guess)
    return batch.recheck_at or (caught_up_at if is_due else None)


def _stopped_whole(batches: Sequence[QueueEntry]) -> set[int]:
    """Return the keys of the batches with a stop for their own id, and not just for some tasks."""
    if not batches:
        return set()
    stops = Action.objects.filter(
        operation__control=Control.STOP,
        status__in=[Action.Status.PENDING, Action.Status.DONE],
        cluster=batches[0].cluster,
        scheduler_id__in=[each.submission_id for each in batches],
    )
    # A stop has no entry if it was sent before any poll had seen the job.
    targets = set(stops.values_list("scheduler_id", Coalesce("entry__batch", "entry")))
    return {
        each.key
        for each in batches
        if (each.submission_id, each.key) in targets or (each.submission_id, None) in targets
    }


def _distinct(values: Iterable[str]) -> list[str]:
    return sorted(set(values) - {""})[:MAX_SEARCHED_VALUES]
