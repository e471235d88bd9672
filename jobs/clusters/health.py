"""What pages say about the age of their data."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from jobs.clusters import polling
from jobs.clusters.config import Cluster
from jobs.clusters.models import ClusterStatus


@dataclass(frozen=True)
class Health:
    cluster: Cluster
    status: ClusterStatus

    @property
    def is_overdue(self) -> bool:
        """Older than even an idle cluster's data should be: a slow scheduler, or no worker."""
        idle = max(self.cluster.poll_interval, polling.IDLE_SECONDS)
        polled_at = self.status.polled_at
        return polled_at is not None and timezone.now() - polled_at > timedelta(seconds=idle + 60)


def watch(clusters: Iterable[Cluster]) -> list[Health]:
    """The clusters' health, for someone who is looking at them now."""
    clusters = list(clusters)
    statuses = polling.statuses(clusters)
    polling.watch(statuses.values())
    return [Health(cluster, statuses[cluster.id]) for cluster in clusters]
