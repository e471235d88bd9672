"""Tells pages how old each cluster's data is, and whether its polls are failing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from jobs.clusters.users import visibility


@dataclass(frozen=True)
class Health:
    """A cluster with the status of its polls, from which pages make their banners."""

    cluster: Cluster
    status: ClusterStatus

    @property
    def is_overdue(self) -> bool:
        """Whether the data is too old even for an idle cluster: polls are slow or have stopped."""
        idle = max(self.cluster.poll_interval, polling.IDLE_SECONDS)
        polled_at = self.status.polled_at
        return polled_at is not None and timezone.now() - polled_at > timedelta(seconds=idle + 60)

    @property
    def public_problem(self) -> str:
        """The reason why the last poll failed, as far as a user who is not an admin may see it."""
        if not settings.SITE:
            return self.status.problem
        return visibility.for_ordinary_users(self.cluster, self.status).problem


def watch(
    clusters: Iterable[Cluster], statuses: Mapping[str, ClusterStatus] | None = None
) -> list[Health]:
    """Return the clusters' health, and record that someone is looking at them now."""
    clusters = list(clusters)
    statuses = statuses or polling.statuses(clusters)
    healths = [Health(cluster, statuses[cluster.id]) for cluster in clusters]
    polling.watch(each.status for each in healths)
    return healths
