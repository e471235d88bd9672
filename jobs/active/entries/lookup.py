"""Finds the entry that a job id in a URL refers to."""

from django.db.models import Q, QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.entries import array_tasks
from jobs.active.entries.from_records import MAX_SLOT_LENGTH, slot_of
from jobs.active.models import QueueEntry
from scheduler.model.arrays import read_task_name, tasks_in_id
from scheduler.model.errors import Conflict, NotFound


def find(viewer: Viewer, cluster_id: str, scheduler_id: str, key: int | None = None) -> QueueEntry:
    """Return the visible entry with this id and key, or else the newest one with this id."""
    # PostgreSQL refuses even to search for a NUL.
    if cluster_id in viewer.clusters and "\0" not in scheduler_id:
        on_cluster = viewer.visible(with_batches=True).filter(cluster=cluster_id)
        keyed = on_cluster.filter(key=key).first() if key else None
        if keyed and _has_id(keyed, scheduler_id):
            return keyed
        if entry := _newest(on_cluster, scheduler_id):
            # Slurm gives an array's own id to what is left when its waiting tasks are stopped.
            return (entry.batch or entry) if scheduler_id == entry.submission_id else entry
    raise NotFound(f"Jobdeck has not seen a job {scheduler_id} on {cluster_id}.")


def find_to_act_on(
    viewer: Viewer, cluster_id: str, scheduler_id: str, key: int | None
) -> QueueEntry:
    """Find an entry as `find` does, but refuse to return another than the one with `key`.

    An action must never reach a later job in place of the one that the user saw. A waiting task has
    no entry of its own, so its id finds the range that holds it.
    """
    try:
        entry = find(viewer, cluster_id, scheduler_id, key)
    except NotFound:
        if (waiting := _range_with_task(viewer, cluster_id, scheduler_id)) is None:
            raise
        entry = waiting
    if key not in (None, entry.key):
        raise Conflict(f"The id {scheduler_id} now belongs to another job.")
    return entry


def own(viewer: Viewer, key: int) -> QueueEntry:
    """Return the user's own entry with this key, or raise `NotFound`."""
    if entry := viewer.visible(with_batches=True).filter(viewer.own(), key=key).first():
        return entry
    raise NotFound("You have no such job in the queue or in History.")


def _range_with_task(viewer: Viewer, cluster_id: str, task_id: str) -> QueueEntry | None:
    name, named = read_task_name(task_id), tasks_in_id(task_id)
    if not (name and named and cluster_id in viewer.clusters):
        return None
    adapter, wanted = viewer.clusters[cluster_id].adapter_class, array_tasks.typed_indices(named)
    waiting = viewer.may_see() & Q(cluster=cluster_id, is_range=True, is_active=True)
    for entry in array_tasks.with_job_number(name.job_number, waiting):
        if array_tasks.is_named_by(name, entry, adapter) and array_tasks.indices_of(entry) & wanted:
            return entry
    return None


def _newest(entries: QuerySet[QueueEntry], scheduler_id: str) -> QueueEntry | None:
    prefixes = {scheduler_id[:length] for length in range(1, MAX_SLOT_LENGTH)}
    # Each condition gets an unsorted query of its own, or SQLite would scan the whole cluster.
    conditions = [
        Q(slot=slot_of(scheduler_id)),
        Q(submission_id=scheduler_id, batch=None),
        Q(submission_id__in=prefixes, scheduler_id=scheduler_id),  # a waiting range
    ]
    found = [
        row
        for condition in conditions
        for row in entries.filter(condition).values_list("is_active", "key")
    ]
    return entries.filter(key=max(found)[1]).first() if found else None


def _has_id(entry: QueueEntry, scheduler_id: str) -> bool:
    if entry.is_range:  # its id changes as its tasks start
        return scheduler_id.startswith(entry.submission_id)
    return scheduler_id in (entry.scheduler_id, entry.submission_id)
