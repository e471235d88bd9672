"""Acting on jobs in a queue: a request records the intent, and a worker carries it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils import timezone

from jobs.active import known
from jobs.active.entries import storable
from jobs.active.models import Action, QueueEntry
from jobs.active.viewer import Viewer
from jobs.background import enqueue
from jobs.clusters import connections, polling
from scheduler.errors import ClusterError, Conflict, Refused

LOST_AFTER = timedelta(seconds=5)
ABANDONED_AFTER = timedelta(minutes=1)
# After this long the user no longer expects it, and the id may even mean another job.
TOO_LATE_AFTER = timedelta(minutes=15)


def check_may_stop(entry: QueueEntry, viewer: Viewer) -> None:
    if not viewer.owns(entry):
        raise PermissionDenied("You can stop only your own jobs.")
    if not entry.is_active:
        raise Conflict(f"Job {entry.scheduler_id} has already ended.")


def request_stop(entry: QueueEntry, viewer: Viewer) -> Action:
    check_may_stop(entry, viewer)
    return record_stop(entry.cluster, entry.scheduler_id, entry, by=viewer.user)


def record_stop(cluster_id: str, scheduler_id: str, entry: QueueEntry | None, by: User) -> Action:
    action = Action.objects.create(
        kind=Action.Kind.STOP,
        cluster=cluster_id,
        scheduler_id=scheduler_id,
        entry=entry,
        requested_by=by,
    )
    enqueue("jobs.active.tasks.perform_action", action.pk)
    return action


def perform(action_id: int) -> None:
    now = timezone.now()
    row = Action.objects.filter(pk=action_id, status=Action.Status.PENDING)
    # Stopping twice does no harm, so a claim whose worker died can be taken over.
    if not row.filter(_is_unclaimed()).update(claimed_at=now):
        return
    action = row.select_related("entry", "requested_by").get()
    try:
        if now - action.requested_at > TOO_LATE_AFTER:
            raise Refused("Jobdeck was not running to pass this on in time. Try again.")
        if _still_applies(action):
            adapter = connections.connect(action.cluster, action.requested_by).adapter
            with _marked_as_stopped(action):
                adapter.stop([action.scheduler_id])
    except ClusterError as problem:
        row.update(status=Action.Status.FAILED, problem=storable(str(problem)))
    else:
        row.update(status=Action.Status.DONE)
    polling.hurry(action.cluster)


def resume_stalled() -> None:
    stalled = Action.objects.filter(
        _is_unclaimed(), status=Action.Status.PENDING, requested_at__lt=timezone.now() - LOST_AFTER
    )
    for action_id in stalled.values_list("pk", flat=True):
        enqueue("jobs.active.tasks.perform_action", action_id)


@contextmanager
def _marked_as_stopped(action: Action) -> Iterator[None]:
    """Some schedulers keep no trace of a stopped job, and a poll may miss it at any moment."""
    rows = QueueEntry.with_batches.filter(cluster=action.cluster, is_active=True, was_stopped=False)
    if entry := action.entry:
        rows = rows.filter(Q(key__in=[entry.key, entry.batch_id]) | Q(batch=entry))
    else:
        rows = rows.filter(submission_id=action.scheduler_id)
    keys = list(rows.values_list("key", flat=True))
    for some in known.rows(keys):
        some.update(was_stopped=True)
    try:
        yield
    except ClusterError:
        for some in known.rows(keys):
            some.update(was_stopped=False)
        raise


def _still_applies(action: Action) -> bool:
    """False once the job is over, since its id may have gone to another."""
    if action.entry:
        return action.entry.is_active
    viewer = Viewer(action.requested_by)
    live = viewer.visible().filter(
        cluster=action.cluster, submission_id=action.scheduler_id, is_active=True
    )
    entry = live.first()
    return entry is None or viewer.owns(entry)


def _is_unclaimed() -> Q:
    return Q(claimed_at=None) | Q(claimed_at__lt=timezone.now() - ABANDONED_AFTER)
