"""Acting on jobs in a queue: a request records the intent, and a worker carries it out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs import auditing
from jobs.active import audit_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.actions import id_check, selection
from jobs.active.actions.id_check import IdProblem
from jobs.active.actions.preview import Preview
from jobs.active.actions.selection import Target
from jobs.active.entries import stored_entries
from jobs.active.entries.from_records import storable
from jobs.active.entries.reused_ids import AcceptedJob
from jobs.active.models import Action, Operation, QueueEntry
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.clusters.users import identities
from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.replies import in_batches
from scheduler.model.controls import SIGNALS, Control, Order, Refusals
from scheduler.model.errors import Conflict, Refused, Unreachable, Unsupported

JOBS_AT_ONCE = 2000
LEASES = Leases("operation", timedelta(minutes=1))
# After this long the user no longer expects it, and the id may even mean another job.
TOO_LATE_AFTER = timedelta(minutes=15)
INTERRUPTED = "Jobdeck was interrupted while it passed this on."
ALREADY_ENDED = "It had already ended."
REPLACED = "The scheduler has lost it and given its id to another job, which was left alone."
UNREADABLE = "Jobdeck could not read which job has this id now, and so sent nothing. Try again."


def check(control: Control, entry: QueueEntry, viewer: Viewer) -> None:
    if not viewer.may_control(entry):
        raise PermissionDenied("You can act only on your own jobs.")
    if reason := selection.why_not(control, entry, viewer):
        is_offered = control in viewer.clusters[entry.cluster].adapter_class.controls
        raise (Conflict if is_offered else Unsupported)(f"Job {entry.scheduler_id[:80]}: {reason}")


@transaction.atomic
def record(order: Order, targets: Sequence[Target], by: User) -> Operation:
    """Those with a reason why not are only noted, for the report."""
    if (order.control is Control.SIGNAL) != (order.signal in SIGNALS):
        raise Refused(f"A signal goes with “signal” only, and is one of {', '.join(SIGNALS)}.")
    operation = Operation.objects.create(
        control=order.control, signal=order.signal, requested_by=by
    )
    Action.objects.bulk_create(
        Action(
            operation=operation,
            cluster=each.cluster,
            scheduler_id=each.scheduler_id,
            entry=each.entry,
            task_count=each.task_count,
            status=Action.Status.SKIPPED if each.why_not else Action.Status.PENDING,
            problem=each.why_not,
        )
        for each in targets
    )
    for cluster_id in sorted({each.cluster for each in targets if not each.why_not}):
        polling.note_change(cluster_id)
        enqueue(Task.PERFORM_OPERATION, operation.pk, cluster_id)
    return operation


@transaction.atomic
def stop_unseen(cluster_id: str, scheduler_id: str, accepted: AcceptedJob, by: User) -> Operation:
    """Record a stop for a job that the scheduler has accepted, and that no poll has seen."""
    operation = record(Order(Control.STOP), [Target(cluster_id, scheduler_id)], by)
    operation.actions.update(directory=accepted.directory, accepted_at=accepted.accepted_at)
    return operation


@transaction.atomic
def request(order: Order, chosen: Preview, by: User) -> Operation:
    """Record a user's order for the chosen jobs, in the audit log as well."""
    operation = record(order, [*chosen.targets, *chosen.skipped], by)
    if chosen.targets or chosen.skipped:
        subjects = audit_subjects.of_operation(operation)
        auditing.requested(operation.words.label, subjects, order.signal)
    else:
        auditing.conclude(auditing.Outcome.SKIPPED, "No job matched.")
    return operation


def perform(operation_id: int, cluster_id: str) -> None:
    """Send an operation's pending actions to one cluster, unless another worker is doing so."""
    operation = Operation.objects.select_related("requested_by").filter(pk=operation_id).first()
    if operation and _pending(operation, cluster_id).exists():
        with LEASES.hold(operation_id, cluster_id) as is_held:
            if is_held:
                _send_all(operation, cluster_id)


def _send_all(operation: Operation, cluster_id: str) -> None:
    _settle_interrupted(operation, cluster_id)
    while (started := _start_next(operation, cluster_id)) is not None:
        try:
            if _is_too_late(operation):
                raise Refused("Jobdeck was not running to pass this on in time. Try again.")
            _carry_out(operation, cluster_id, started)
        except Refused as problem:
            started.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        except Unreachable as problem:
            started.update(status=Action.Status.UNKNOWN, problem=storable(str(problem)))
            unsent = _pending(operation, cluster_id).filter(started_at=None)
            unsent.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        polling.note_change(cluster_id)
        polling.hurry(cluster_id)


def _settle_interrupted(operation: Operation, cluster_id: str) -> None:
    """Give up on the actions that a dead worker may have sent, unless they can be sent again."""
    if _is_too_late(operation) or not operation.order.control.can_be_repeated:
        interrupted = _pending(operation, cluster_id).exclude(started_at=None)
        if interrupted.update(status=Action.Status.UNKNOWN, problem=INTERRUPTED):
            polling.note_change(cluster_id)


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
    first = sendable.order_by("pk").values("pk")[:JOBS_AT_ONCE]
    if sendable.filter(pk__in=first).update(started_at=now):
        return _pending(operation, cluster_id).filter(started_at=now)
    return None


def _carry_out(operation: Operation, cluster_id: str, started: QuerySet[Action]) -> None:
    # Once a job is over, its id may have gone to another.
    started.filter(entry__is_active=False).update(
        status=Action.Status.SKIPPED, problem=ALREADY_ENDED
    )
    if not started.exists():
        return
    connection = connections.connect(cluster_id, operation.requested_by)
    adapter = connection.adapter
    user = identities.of(operation.requested_by, connection.cluster).name
    gone = _confirm(operation, started, adapter, user)
    # Some schedulers keep no trace of a stopped job, and a poll may miss it at any moment.
    marked = _stopped_by(cluster_id, started) if operation.control == Control.STOP else {}
    _mark(marked.values(), was_stopped=True)
    _settle(gone, Action.Status.DONE)  # as the adapters have it, such a stop is no refusal
    if not (ids := list(started.values_list("scheduler_id", flat=True))):
        return
    try:
        refusals = adapter.control(operation.order, ids)
    except (Refused, Unreachable):
        _mark(marked.values(), was_stopped=False)
        raise
    _mark((marked.get(each, []) for each in refusals), was_stopped=False)
    _mark((keys for each, keys in marked.items() if refusals and each not in refusals), True)
    _store(started, refusals)


def _confirm(
    operation: Operation, started: QuerySet[Action], adapter: Adapter, user: str
) -> list[int]:
    """Settle the actions whose id is not the chosen job. Return the stops of departed jobs."""
    doubted = defaultdict(list)
    try:
        for pk, doubt in id_check.find_problems(started, adapter, user):
            doubted[doubt].append(pk)
    except Unreachable as problem:
        started.update(status=Action.Status.FAILED, problem=storable(str(problem)))
        raise
    _settle(doubted[IdProblem.REPLACED], Action.Status.SKIPPED, REPLACED)
    _settle(doubted[IdProblem.NOT_OWN], Action.Status.SKIPPED, selection.NOT_YOURS)
    _settle(doubted[IdProblem.UNREADABLE], Action.Status.FAILED, UNREADABLE)
    if operation.control == Control.STOP:
        return doubted[IdProblem.GONE]
    _settle(doubted[IdProblem.GONE], Action.Status.SKIPPED, ALREADY_ENDED)
    return []


def _settle(pks: Sequence[int], status: Action.Status, problem: str = "") -> None:
    for some in in_batches(pks):
        Action.objects.filter(pk__in=some).update(status=status, problem=problem)


def _live(cluster_id: str) -> QuerySet[QueueEntry]:
    return QueueEntry.with_batches.filter(cluster=cluster_id, is_active=True)


def _stopped_by(cluster_id: str, started: QuerySet[Action]) -> dict[str, list[int]]:
    """By id, the keys of its entry, its array and its tasks that are not marked yet."""
    unmarked = _live(cluster_id).filter(was_stopped=False)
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
        for rows in stored_entries.in_chunks(everything)
        for key in rows.filter(was_stopped=True).values_list("key", flat=True)
    }
    return {job_id: [key for key in each if key not in before] for job_id, each in keys.items()}


def _mark(keys: Iterable[list[int]], was_stopped: bool) -> None:
    for rows in stored_entries.in_chunks({key for each in keys for key in each}):
        rows.update(was_stopped=was_stopped)


@transaction.atomic
def _store(started: QuerySet[Action], refusals: Refusals) -> None:
    alike = defaultdict(list)
    for pk, job_id in started.values_list("pk", "scheduler_id") if refusals else ():
        if refusal := refusals.get(job_id):
            alike[refusal].append(pk)
    for refusal, pks in alike.items():
        Action.objects.filter(pk__in=pks).update(
            status=Action.Status.FAILED,
            problem=storable(refusal.words[:4000]) or "The scheduler refused.",
            lacks_rights=refusal.lacks_rights,
        )
    started.update(status=Action.Status.DONE)
