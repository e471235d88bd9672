"""Finds the jobs of a DAG's nodes, which hold the cores that the DAG uses."""

from collections import defaultdict
from collections.abc import Collection

from jobs.active.models import QueueEntry


def keys_by_dag(entry_keys: Collection[int]) -> dict[int, list[int]]:
    """Return the keys of the nodes' entries, for each of these entries that runs a DAG."""
    entries = QueueEntry.objects.filter(key__in=entry_keys).exclude(facts=[])
    fields = ["facts", "cluster", "user", "submission_id", "submitted_at", "ended_at"]
    return {each.key: _keys_of_nodes(each) for each in entries.only(*fields) if each.runs_a_dag}


def _keys_of_nodes(dag: QueueEntry) -> list[int]:
    # The times keep out the nodes of another DAG that had the same id.
    candidates = QueueEntry.objects.filter(cluster=dag.cluster, user=dag.user)
    if dag.submitted_at:
        candidates = candidates.filter(submitted_at__gte=dag.submitted_at)
    if dag.ended_at:
        candidates = candidates.filter(submitted_at__lte=dag.ended_at)
    nodes_of = defaultdict(list)
    for entry in candidates.only("facts", "submission_id"):
        nodes_of[entry.dag_id].append(entry)
    nodes = nodes_of.pop(dag.submission_id, [])
    for node in nodes:  # A node may be a DAG itself, whose nodes then join this list.
        nodes += nodes_of.pop(node.submission_id, [])
    return [node.key for node in nodes if not node.runs_a_dag]
