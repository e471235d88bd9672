"""Joins a DAG's nodes to their jobs in the mirror, which has their pages and their holds."""

from collections.abc import Mapping
from contextlib import suppress

from django.db import OperationalError

from jobs.active.access.viewer import Viewer
from jobs.active.entries.chains import NODE_FIELDS
from jobs.active.history import backfill
from jobs.active.models import QueueEntry
from jobs.composer.models import Run
from jobs.pages.graphs.graph import Graph, Node
from scheduler.chunks import in_chunks
from scheduler.model.dags import DAG_NODE, Dag, DagNode
from scheduler.model.states import State


def graph_of(dag: Dag | None, dag_job: Run | QueueEntry | None, viewer: Viewer) -> Graph:
    """Return the DAG's graph. `dag_job` runs it, and is None if it has not been submitted."""
    if dag is None:
        return Graph([], [])
    entries = _entries(dag, dag_job.cluster, viewer) if dag_job else {}
    if dag_job and any(each.job_id and each.name not in entries for each in dag.nodes):
        # A short job can come and go between two polls, and is then only in accounting.
        with suppress(OperationalError):
            backfill.PAST_JOBS.ask(viewer.user, dag_job.cluster, changed_at=dag_job.ended_at)
    return Graph([_node(each, entries.get(each.name)) for each in dag.nodes], dag.links)


def _entries(dag: Dag, cluster_id: str, viewer: Viewer) -> Mapping[str, QueueEntry]:
    """Return the entry of each node's job, by the node's name."""
    if cluster_id not in viewer.clusters:
        return {}
    names = {each.job_id: each.name for each in dag.nodes if each.job_id}
    own = viewer.visible(with_batches=True).filter(viewer.own(), cluster=cluster_id, batch=None)
    found = {}
    for some in in_chunks(list(names)):
        rows = own.filter(submission_id__in=some).only(
            *NODE_FIELDS, "facts", "reason", "changed_at"
        )
        for entry in sorted(rows, key=lambda each: each.key):
            name = names[entry.submission_id]
            # The id may have gone to another job.
            if [DAG_NODE, name] in entry.facts or (entry.is_batch and entry.name.endswith(name)):
                found[name] = entry
    return found


def _node(node: DagNode, entry: QueueEntry | None) -> Node:
    state, note = node.state, node.note
    # Only DAGMan knows what a job's end means for its node, which may be retried or have a script.
    is_in_queue = not (state.is_final or state is State.DRAFT)
    if entry and is_in_queue and not State(entry.state).is_final:
        if State.HELD in (state, entry.state):
            state = State(entry.state)
        if state is State.HELD:
            note = entry.reason
    return Node(
        key=node.name,
        name=node.name,
        state=state,
        note=note,
        job_id=node.job_id,
        page=entry,
        has_output=bool(entry and entry.started_at and not entry.is_batch),
    )
