"""Stops the jobs that a job has submitted, also those that are found only afterwards."""

from django.db.models import QuerySet

from jobs.active.actions import operations
from jobs.active.actions.selection import Target
from jobs.active.models import Action, Operation, QueueEntry
from jobs.composer.models import ChildJob, Job, Marker
from scheduler.model.controls import Control, Order
from scheduler.model.states import QUEUE_STATES, State


def active(job: Job) -> QuerySet[ChildJob]:
    return ChildJob.objects.filter(run__job=job, state__in=QUEUE_STATES)


def request_stop(job: Job) -> Operation | None:
    """Stop the children of a job, which the caller must have locked. A refused stop is repeated."""
    markers = Marker.objects.filter(run__in=job.unfinished_runs.values("pk"), records_submits=True)
    markers.update(stops_children=True)
    active(job).exclude(stop_action__status=Action.Status.PENDING).update(stop_action=None)
    return send_stops(job)


def send_stops(job: Job) -> Operation | None:
    """Record one operation for the children that are to be stopped, and that a poll has seen."""
    children = list(active(job).filter(run__marker__stops_children=True, stop_action=None))
    entries = QueueEntry.with_batches.in_bulk([each.entry_key for each in children])
    seen = {each.entry_key: each for each in children if each.entry_key in entries}
    if not seen:
        return None
    targets = [Target(entry.cluster, entry.scheduler_id, entry) for entry in entries.values()]
    operation = operations.record(Order(Control.STOP), targets, by=job.owner)
    for action in operation.actions.all():
        seen[action.entry_id].stop_action = action
    ChildJob.objects.bulk_update(seen.values(), ["stop_action"], batch_size=500)
    return operation


def refused_stop(job: Job) -> Action | None:
    """Return the stop of a child that is still active although its stop was sent."""
    went_wrong = (Action.Status.FAILED, Action.Status.UNKNOWN)
    return Action.objects.filter(
        pk__in=active(job).values("stop_action"), status__in=went_wrong
    ).first()


def stop_following(job: Job, cluster_id: str) -> None:
    """Mark the children on a cluster that is no longer configured as ended."""
    on_it = {"run__job": job, "run__cluster": cluster_id}
    ChildJob.objects.filter(**on_it, state__in=QUEUE_STATES).update(state=State.ENDED)
    Marker.objects.filter(**on_it).update(due_at=None)
