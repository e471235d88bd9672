"""Records a user's request to apply a control to jobs. `operation_worker` then sends it."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction

from jobs import auditing
from jobs.active import audit_subjects
from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.preview import Preview
from jobs.active.actions.selection import Target
from jobs.active.entries.reused_ids import AcceptedJob
from jobs.active.models import Action, Operation, QueueEntry
from jobs.background.sending import Task, enqueue
from jobs.clusters.polls import polling
from scheduler.model.controls import SIGNALS, Control, Order
from scheduler.model.errors import Conflict, Refused, Unsupported


def check(control: Control, entry: QueueEntry, viewer: Viewer) -> None:
    """Raise an error that says why, unless the user can apply the control to the entry now."""
    if not viewer.may_control(entry):
        raise PermissionDenied("You can act only on your own jobs.")
    if reason := selection.why_not(control, entry, viewer):
        is_offered = control in viewer.clusters[entry.cluster].adapter_class.controls
        raise (Conflict if is_offered else Unsupported)(f"Job {entry.scheduler_id[:80]}: {reason}")


@transaction.atomic
def record(order: Order, targets: Sequence[Target], by: User) -> Operation:
    """Store an operation, and have a worker send it."""
    operation = store(order, targets, by)
    for cluster_id in sorted({each.cluster for each in targets if not each.why_not}):
        polling.note_change(cluster_id)
        enqueue(Task.PERFORM_OPERATION, operation.pk, cluster_id)
    return operation


@transaction.atomic
def store(order: Order, targets: Sequence[Target], by: User) -> Operation:
    """Store an operation with an action for each target.

    A target that has a `why_not` is stored as skipped, only so that the report can show it.
    """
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
    return operation


@transaction.atomic
def stop_unseen(cluster_id: str, scheduler_id: str, accepted: AcceptedJob, by: User) -> Operation:
    """Record a stop for a job that the scheduler has accepted, and that no poll has seen."""
    operation = record(Order(Control.STOP), [Target(cluster_id, scheduler_id)], by)
    operation.actions.update(directory=accepted.directory, accepted_at=accepted.accepted_at)
    return operation


@transaction.atomic
def request(order: Order, chosen: Preview, by: User) -> Operation:
    """Record an operation for the previewed jobs, and enter it in the audit log."""
    operation = record(order, [*chosen.targets, *chosen.skipped], by)
    if chosen.targets or chosen.skipped:
        subjects = audit_subjects.of_operation(operation)
        auditing.requested(operation.words.label, subjects, order.signal)
    else:
        auditing.conclude(auditing.Outcome.SKIPPED, "No job matched.")
    return operation
