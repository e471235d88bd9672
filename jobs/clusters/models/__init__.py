"""The models of Clusters: poll status, nodes, identities, saved clusters and unfinished writes."""

from jobs.clusters.models.identities import Identity, RefusedLogin, Retirement
from jobs.clusters.models.saved_clusters import SavedCluster
from jobs.clusters.models.status import ClusterStatus, Node
from jobs.clusters.models.unfinished_writes import UnfinishedWrite

__all__ = [
    "ClusterStatus",
    "Identity",
    "Node",
    "RefusedLogin",
    "Retirement",
    "SavedCluster",
    "UnfinishedWrite",
]
