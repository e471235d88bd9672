"""Stores the dependencies between jobs, and builds the tree of them that the API gives."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.db.models import Q

from jobs.active.access.viewer import Viewer
from jobs.active.entries import dependency_trees, lookup
from jobs.active.entries.dependency_trees import Node, Tree
from jobs.active.models import QueueEntry, SeenDependency
from scheduler.model.errors import NotFound

MAX_ID_LENGTH = 200


def store(rows: Iterable[QueueEntry]) -> None:
    """Store the dependencies of these entries, which must already have been saved.

    An array's dependencies are stored once for the array, not for each task.
    """
    seen = {(row.batch_id or row.key, after, on) for row in rows for after, on in row.dependencies}
    SeenDependency.objects.bulk_create(
        [
            SeenDependency(entry_id=key, after=after, on_id=on_id[:MAX_ID_LENGTH])
            for key, after, on_id in seen
        ],
        ignore_conflicts=True,
    )


def tree_of(entry: QueueEntry, viewer: Viewer) -> Tree:
    """Return the tree of the jobs that the entry waits for and of those that wait for it.

    A job that the user cannot see is shown only by its id.
    """

    def earlier(later: QueueEntry | str) -> Iterator[tuple[str, QueueEntry | str]]:
        if isinstance(later, str):
            return
        for link in later.links.order_by("on_id")[: dependency_trees.MAX_NODES]:
            found: QueueEntry | str = link.on_id
            with suppress(NotFound):
                found = lookup.find(viewer, later.cluster, link.on_id)
                if later.ended_at and found.submitted_at and found.submitted_at > later.ended_at:
                    found = link.on_id  # the id has gone to another job
            yield link.after, found

    def later(earlier: QueueEntry | str) -> Iterator[tuple[str, QueueEntry | str]]:
        if isinstance(earlier, str):
            return
        ids = {earlier.scheduler_id, earlier.submission_id}
        links = (
            SeenDependency.objects.filter(on_id__in=ids).order_by("entry").select_related("entry")
        )
        # A job that ended before this one was submitted waited for an earlier job with this id.
        is_older = Q(ended_at__lt=earlier.submitted_at) if earlier.submitted_at else Q()
        visible = viewer.visible(with_batches=True).filter(cluster=earlier.cluster)
        for link in links[: dependency_trees.MAX_NODES]:
            if visible.filter(key=link.entry_id).exclude(is_older).exists():
                yield link.after, link.entry

    root: QueueEntry | str = entry.batch or entry
    return dependency_trees.build(root, earlier, later, _node)


def _node(job: QueueEntry | str) -> Node:
    if isinstance(job, str):
        return Node(id=job)
    return Node(job.scheduler_id, job.name, job.state)
