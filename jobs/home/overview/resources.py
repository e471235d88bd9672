"""Says what is free on each of a user's clusters, and which of their disks are nearly full."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.queries import topics
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import inventory, polling
from jobs.clusters.status import free_resources
from jobs.clusters.status.data_age import Health
from jobs.clusters.status.free_resources import Totals
from jobs.clusters.users.visibility import Visibility
from scheduler.workspace.quota import Quota

NEARLY_FULL = 0.9


@dataclass(frozen=True)
class FreeOnCluster:
    health: Health
    shows_nodes: bool
    totals: Totals | None  # It is None if no node is known.

    @property
    def is_old(self) -> bool:
        """Whether polls fail, or the nodes were read longer ago than even an idle cluster's are."""
        status = self.health.status
        usual = inventory.POLLS_BETWEEN_REFRESHES * self.health.cluster.poll_interval
        longest = timedelta(seconds=usual + polling.IDLE_SECONDS + 60)
        is_late = status.inventory_at is None or timezone.now() - status.inventory_at > longest
        return is_late or bool(status.problem)


@dataclass(frozen=True)
class FullDisk:
    cluster: Cluster
    quota: Quota
    is_old: bool  # The last attempt to read it has failed.

    @property
    def share_of_space(self) -> float:
        quota = self.quota
        return quota.used_bytes / quota.limit_bytes if quota.limit_bytes else 0

    @property
    def share_of_files(self) -> float:
        quota = self.quota
        return (quota.files or 0) / quota.file_limit if quota.file_limit else 0

    @property
    def share(self) -> float:
        return max(self.share_of_space, self.share_of_files)


def free_now(viewer: Viewer, healths: Iterable[Health]) -> list[FreeOnCluster]:
    minute = timezone.now().replace(second=0, microsecond=0)
    found = []
    for health in healths:
        visible, status = viewer.visibility_on(health.cluster), health.status
        totals = _totals(visible, status.inventory_at, status.outlook_at, minute)
        found.append(FreeOnCluster(health, visible.shows_nodes, totals))
    return found


@lru_cache(maxsize=64)
def _totals(visible: Visibility, *valid_for: datetime | None) -> Totals | None:
    """Thousands of nodes are summed up once for all viewers, until one of the times changes."""
    if not (nodes := list(visible.nodes)):
        return None
    return free_resources.totals(nodes, visible.queues, visible.outlook.claims)


def nearly_full(viewer: Viewer, clusters: Iterable[Cluster]) -> list[FullDisk]:
    """Return what was last read, and have a worker read the quotas again if that is due."""
    found: dict[Quota, FullDisk] = {}  # Clusters often share a home directory.
    for cluster in clusters:
        answer = topics.QUOTAS.ask(viewer.user, cluster.id)
        for quota in answer.value or ():
            found.setdefault(quota, FullDisk(cluster, quota, bool(answer.problem)))
    return [disk for disk in found.values() if disk.share >= NEARLY_FULL]
