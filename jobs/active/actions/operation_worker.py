"""Sends an operation's actions to the scheduler in a worker, and stores how each one went."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.active.actions import id_check, selection
from jobs.active.actions.id_check import IdProblem
from jobs.active.entries import stored_entries
from jobs.active.entries.from_records import storable
from jobs.active.models import Action, Operation, QueueEntry
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.clusters.users import identities
from jobs.pages import changes
from scheduler.adapters.base import Adapter
from scheduler.chunks import in_chunks
from scheduler.model.controls import Control, Refusals
from scheduler.model.errors import Refused, Unreachable

ACTIONS_PER_CHUNK = 2000
LEASES = Leases("operation", timedelta(minutes=1))
# An action is not sent after this long. The user no longer expects it, and its id may even belong
# to another job.
TOO_LATE_AFTER = timedelta(minutes=15)
INTERRUPTED = "Jobdeck was interrupted while it passed this on."
ALREADY_ENDED = "It had already ended."
REPLACED = "The scheduler has lost it and given its id to another job, which was left alone."
UNREADABLE = "Jobdeck could not read which job has this id now, and so sent nothing. Try again."


def perform(operation_id: int, cluster_id: str) -> None:
    """Send an operation's pending actions to one cluster, unless another worker is doing so."""
    operation = Operation.objects.select_related("requested_by").filter(pk=operation_id).first()
    if operation and _pending(operation, cluster_id).exists():
        with LEASES.hold(operation_id, cluster_id) as is_held:
            if is_held:
                _send_all(operation, cluster_id)


def _send_all(operation: Operation, cluster_id: str) -> None:
    """Send the pending actions a chunk at a time, and store how each of them went."""
    _settle_interrupted(operation, cluster_id)
    while (started := _start_next(operation, cluster_id)) is not None:
        try:
            if _is_too_late(operation):
                raise Refused("Jobdeck was not running to pass this on in time. Try again.")
            _send(operation, cluster_id, started)
        except Refused as problem:
            started.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        except Unreachable as problem:
            started.update(status=Action.Status.UNKNOWN, problem=storable(str(problem)))
            unsent = _pending(operation, cluster_id).filter(started_at=None)
            unsent.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        _note_progress(operation, cluster_id)
        polling.poll_soon(cluster_id)


def _settle_interrupted(operation: Operation, cluster_id: str) -> None:
    """Give up on the actions that a dead worker may have sent, unless they can be sent again."""
    if _is_too_late(operation) or not operation.order.control.can_be_repeated:
        interrupted = _pending(operation, cluster_id).exclude(started_at=None)
        if interrupted.update(status=Action.Status.UNKNOWN, problem=INTERRUPTED):
            _note_progress(operation, cluster_id)


def _note_progress(operation: Operation, cluster_id: str) -> None:
    polling.note_change(cluster_id)
    changes.announce(changes.ACTIONS, user=operation.requested_by_id)


def _is_too_late(operation: Operation) -> bool:
    return timezone.now() - operation.requested_at > TOO_LATE_AFTER


def recover() -> None:
    """Send the task again for each operation that has pending actions and no worker."""
    pending = Action.objects.filter(
        status=Action.Status.PENDING, operation__requested_at__lt=timezone.now() - LOST_AFTER
    )
    parts = pending.values_list("operation", "cluster").distinct()
    LEASES.send_again(Task.PERFORM_OPERATION, parts)


def cancel_after_restore() -> None:
    """Send none of the pending actions, since they may have been sent after the backup was made."""
    Action.objects.filter(status=Action.Status.PENDING).update(
        status=Action.Status.UNKNOWN,
        problem="Jobdeck was restored from a backup, and does not know whether this was sent. "
        "Ask again if it is still needed.",
    )


def _pending(operation: Operation, cluster_id: str) -> QuerySet[Action]:
    return operation.actions.filter(cluster=cluster_id, status=Action.Status.PENDING)


def _start_next(operation: Operation, cluster_id: str) -> QuerySet[Action] | None:
    """Mark the next actions as possibly sent, and return them. Return None if none is left."""
    now, sendable = timezone.now(), _pending(operation, cluster_id)
    if not operation.order.control.can_be_repeated:
        sendable = sendable.filter(started_at=None)
    first = sendable.order_by("pk").values("pk")[:ACTIONS_PER_CHUNK]
    if sendable.filter(pk__in=first).update(started_at=now):
        return _pending(operation, cluster_id).filter(started_at=now)
    return None


def _send(operation: Operation, cluster_id: str, started: QuerySet[Action]) -> None:
    """Check the ids of the started actions, send the control for them, and store the results."""
    # Once a job has ended, its id may have gone to another job.
    started.filter(entry__is_active=False).update(
        status=Action.Status.SKIPPED, problem=ALREADY_ENDED
    )
    if not started.exists():
        return
    connection = connections.connect(cluster_id, operation.requested_by)
    adapter = connection.adapter
    user = identities.of(operation.requested_by, connection.cluster).name
    gone = _check_ids(operation, started, adapter, user)
    # Entries are marked as stopped before the stop is sent, because some schedulers keep no trace
    # of a stopped job, and a poll may find it missing at any moment.
    marked = _entries_to_mark(cluster_id, started) if operation.control == Control.STOP else {}
    _mark_stopped(marked.values(), was_stopped=True)
    # Stopping a job that has already left counts as done, as it does for the adapters.
    _settle(gone, Action.Status.DONE)
    if not (ids := list(started.values_list("scheduler_id", flat=True))):
        return
    try:
        refusals = adapter.control(operation.order, ids)
    except (Refused, Unreachable):
        _mark_stopped(marked.values(), was_stopped=False)
        raise
    _mark_stopped((marked.get(each, []) for each in refusals), was_stopped=False)
    _mark_stopped(
        (keys for each, keys in marked.items() if refusals and each not in refusals), True
    )
    _store_results(started, refusals)


def _check_ids(
    operation: Operation, started: QuerySet[Action], adapter: Adapter, user: str
) -> list[int]:
    """Settle the actions whose id no longer names the chosen job.

    Stops of jobs that have left the queue are not settled here. Their primary keys are returned.
    """
    by_problem = defaultdict(list)
    try:
        for pk, id_problem in id_check.find_problems(started, adapter, user):
            by_problem[id_problem].append(pk)
    except Unreachable as problem:
        started.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        raise
    _settle(by_problem[IdProblem.REPLACED], Action.Status.SKIPPED, REPLACED)
    _settle(by_problem[IdProblem.NOT_OWN], Action.Status.SKIPPED, selection.NOT_YOURS)
    _settle(by_problem[IdProblem.UNREADABLE], Action.Status.FAILED, UNREADABLE)
    if operation.control == Control.STOP:
        return by_problem[IdProblem.GONE]
    _settle(by_problem[IdProblem.GONE], Action.Status.SKIPPED, ALREADY_ENDED)
    return []


def _settle(pks: Sequence[int], status: Action.Status, problem: str = "") -> None:
    for chunk in in_chunks(pks):
        Action.objects.filter(pk__in=chunk).update(status=status, problem=problem)


def _active_entries(cluster_id: str) -> QuerySet[QueueEntry]:
    return QueueEntry.with_batches.filter(cluster=cluster_id, is_active=True)


def _entries_to_mark(cluster_id: str, started: QuerySet[Action]) -> dict[str, list[int]]:
    """Return, by job id, the keys of the entries that a stop for it marks as stopped.

    These are the id's own entry, its array and its tasks, except for any that are marked already.
    """
    unmarked = _active_entries(cluster_id).filter(was_stopped=False)
    keys: dict[str, list[int]] = {}
    columns = ("entry", "entry__batch", "entry__is_batch", "entry__scheduler_id")
    for job_id, key, batch_key, is_batch, listed_id in started.values_list(
        "scheduler_id", *columns
    ):
        if key is None:
            keys[job_id] = list(unmarked.filter(submission_id=job_id).values_list("key", flat=True))
        elif is_batch and job_id == listed_id:
            keys[job_id] = [key, *unmarked.filter(batch=key).values_list("key", flat=True)]
        else:
            keys[job_id] = list(filter(None, [key, batch_key]))
    everything = {key for each in keys.values() for key in each}
    before = {
        key
        for rows in stored_entries.chunked_rows(everything)
        for key in rows.filter(was_stopped=True).values_list("key", flat=True)
    }
    return {job_id: [key for key in each if key not in before] for job_id, each in keys.items()}


def _mark_stopped(keys: Iterable[list[int]], was_stopped: bool) -> None:
    for rows in stored_entries.chunked_rows({key for each in keys for key in each}):
        rows.update(was_stopped=was_stopped)


@transaction.atomic
def _store_results(started: QuerySet[Action], refusals: Refusals) -> None:
    """Store the scheduler's refusals as failed actions, and the other actions as done."""
    by_refusal = defaultdict(list)
    for pk, job_id in started.values_list("pk", "scheduler_id") if refusals else ():
        if refusal := refusals.get(job_id):
            by_refusal[refusal].append(pk)
    for refusal, pks in by_refusal.items():
        Action.objects.filter(pk__in=pks).update(
            status=Action.Status.FAILED,
            problem=storable(refusal.words[:4000]) or "The scheduler refused.",
            lacks_rights=refusal.lacks_rights,
        )
    started.update(status=Action.Status.DONE)
