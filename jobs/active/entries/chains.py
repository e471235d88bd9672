"""Builds the graph of the jobs that are linked to a queue entry by dependencies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Q

from jobs.active.access.viewer import Viewer
from jobs.active.entries.from_records import NUMBER
from jobs.active.models import QueueEntry, SeenDependency
from jobs.pages.graphs.graph import Graph, Node, connected_to, note_in
from scheduler.chunks import in_chunks
from scheduler.model.dags import Link
from scheduler.model.dependencies import After

# This many dependencies of older jobs are read, and as many of newer ones.
MAX_LINKS = 10_000
NODE_FIELDS = (
    *("cluster", "scheduler_id", "submission_id", "name", "state", "cause", "exit_code", "signal"),
    *("number", "submitted_at", "started_at", "ended_at", "user", "is_batch"),
)


def graph_of(entry: QueueEntry, viewer: Viewer) -> Graph:
    """Return the entry's chain, which is empty if it has no dependency either way.

    An array is one node. A job that the user cannot see is shown only by its id.
    """
    root = entry.batch or entry
    on_root = Q(on_id__in={root.scheduler_id, root.submission_id})
    if not SeenDependency.objects.filter(Q(entry=root) | on_root).exists():
        return Graph([], [])

    visible = viewer.visible(with_batches=True).filter(cluster=root.cluster, batch=None)
    is_near = Q(entry__user=root.user, entry__cluster=root.cluster) | on_root
    near = SeenDependency.objects.filter(is_near).values_list(
        "entry", "entry__number", "after", "on_id"
    )
    rows = [
        *near.filter(entry__lte=root.key).order_by("-entry")[:MAX_LINKS],
        *near.filter(entry__gt=root.key).order_by("entry")[:MAX_LINKS],
    ]
    # The chain is first traced by the jobs' numbers, so that only its own entries are read.
    numbers, is_cut = connected_to(root.number, ((x[1], _number_in(x[3])) for x in rows))
    entries, by_number = {root.key: root}, defaultdict(list)
    for some in in_chunks(numbers):
        found = visible.filter(is_active__in=[True, False], number__in=some).only(*NODE_FIELDS)
        for each in found.order_by("key"):
            entries[each.key] = each
            by_number[each.number].append(each)

    nodes = {str(key): node_of(each, viewer.owns(each)) for key, each in entries.items()}
    links = []
    for key, _, after, on_id in sorted(rows):
        if later := entries.get(key):
            earlier = _meant_by(later, by_number[_number_in(on_id)])
            parent = str(earlier.key) if earlier else f"id-{on_id}"
            if not earlier:
                nodes[parent] = Node(key=parent, name=f"Job {on_id}", job_id=on_id)
            links.append(Link((parent,), (str(key),), After(after)))
    return around(str(root.key), nodes.values(), links, is_cut=is_cut)


def around(root: str, nodes: Iterable[Node], links: Sequence[Link], is_cut: bool = False) -> Graph:
    """Return the part of a chain that is joined to `root`. Each link joins two jobs."""
    keys, is_too_long = connected_to(root, ((x.parents[0], x.children[0]) for x in links))
    if len(kept := set(keys)) == 1:
        return Graph([], [])
    return Graph(
        [each for each in nodes if each.key in kept],
        [each for each in links if kept.issuperset((*each.parents, *each.children))],
        current=root,
        is_cut=is_cut or is_too_long,
    )


def node_of(entry: QueueEntry, is_own: bool, key: str = "") -> Node:
    return Node(
        key=key or str(entry.key),
        name=entry.name or f"Job {entry.scheduler_id}",
        state=entry.state,
        note=note_in(entry.state_label),
        job_id=entry.scheduler_id,
        page=entry,
        has_output=is_own and entry.started_at is not None and not entry.is_batch,
    )


def _number_in(job_id: str) -> int:
    return int(match[0][:18]) if (match := NUMBER.search(job_id)) else -1


def _meant_by(later: QueueEntry, alike: Sequence[QueueEntry]) -> QueueEntry | None:
    """Return the job that `later` waits for, among those that have had its number."""
    possible = [
        each
        for each in alike
        if each is not later
        and not (later.ended_at and each.submitted_at and each.submitted_at > later.ended_at)
    ]
    return possible[-1] if possible else None
