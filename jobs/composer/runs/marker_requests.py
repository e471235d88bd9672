"""Asks for a run's marker to be read, which `jobs.composer.markers.reading` then does."""

from collections.abc import Collection

from django.utils import timezone

from jobs.background.sending import Task, enqueue_each
from jobs.composer.models import Job, Marker
from scheduler.chunks import in_chunks
from scheduler.model.states import State


def request(run_ids: Collection[int]) -> None:
    for some in in_chunks(sorted(run_ids)):
        markers = Marker.objects.filter(run__in=some)
        markers.update(due_at=timezone.now())
        enqueue_each(Task.READ_MARKER, markers.values_list("run", flat=True))


def after_changes(ended: Collection[int], restarted: Collection[int]) -> None:
    """Ask for the markers of runs that have just ended, or gone back to the queue.

    A job goes on reading Running until it is known whether it has submitted other jobs.
    """
    if not (ended or restarted):
        return
    markers = Marker.objects.filter(run__in=[*ended, *restarted])
    request(list(markers.values_list("run", flat=True)))
    awaited = markers.filter(run__in=ended, records_submits=True, is_unreadable=False)
    jobs = Job.objects.filter(current_run__in=awaited.values("run"), tasks_state="")
    jobs.update(tasks_state=State.RUNNING)
