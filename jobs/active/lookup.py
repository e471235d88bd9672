"""Which entry an id in an address means."""

from django.db.models import Q

from jobs.active.entries import slot_of
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer
from scheduler.errors import Conflict, NotFound


def find(viewer: Viewer, cluster_id: str, scheduler_id: str, key: int | None = None) -> QueueEntry:
    """The entry with that key, or else the newest with that id.

    An array has no entry of its own, so its id stands for one of its tasks, a live one if it can.
    """
    # PostgreSQL refuses even to search for a NUL.
    if cluster_id in viewer.clusters and "\0" not in scheduler_id:
        on_cluster = viewer.visible().filter(cluster=cluster_id)
        keyed = on_cluster.filter(key=key).first() if key else None
        if keyed and _answers_to(keyed, scheduler_id):
            return keyed
        newest_last = on_cluster.order_by("is_active", "key")
        matching = Q(slot=slot_of(scheduler_id)) | Q(submission_id=scheduler_id)
        entry = newest_last.filter(matching).last()
        if entry is None or not entry.is_active:
            # A waiting range is not indexed by its id, so this slower search comes second.
            entry = newest_last.filter(is_range=True, scheduler_id=scheduler_id).last() or entry
        if entry:
            return entry
    raise NotFound(f"Jobdeck has not seen a job {scheduler_id} on {cluster_id}.")


def find_to_act_on(
    viewer: Viewer, cluster_id: str, scheduler_id: str, key: int | None
) -> QueueEntry:
    """As `find`, but never another job in place of the one that the user saw."""
    entry = find(viewer, cluster_id, scheduler_id, key)
    if key not in (None, entry.key):
        raise Conflict(f"The id {scheduler_id} now belongs to another job.")
    return entry


def _answers_to(entry: QueueEntry, scheduler_id: str) -> bool:
    if entry.is_range:  # its id changes as its tasks start
        return scheduler_id.startswith(entry.submission_id)
    return scheduler_id in (entry.scheduler_id, entry.submission_id)
