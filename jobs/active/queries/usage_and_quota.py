"""Gathers what one user has used of a cluster, and their fair share and disk quotas there."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.entries import periods
from jobs.active.queries import shell_commands, topics
from jobs.active.queries.query_requests import Answer
from jobs.clusters.config.cluster_config import Cluster
from scheduler.adapters.capabilities import FairShare
from scheduler.model.errors import Refused
from scheduler.model.records import Facts
from scheduler.model.requests import JobOptions
from scheduler.workspace.quota import Quota

USAGE_PERIOD = timedelta(days=30)
INTERACTIVE_SECONDS = 3600


@dataclass(frozen=True)
class UsageAndQuota:
    core_hours: float  # Used within `USAGE_PERIOD` by the user's jobs, both active and ended.
    gpu_hours: float
    share: Answer[Facts]
    quotas: Answer[tuple[Quota, ...]]
    interactive_command: str

    @property
    def is_pending(self) -> bool:
        return self.share.is_pending or self.quotas.is_pending


def for_user(viewer: Viewer, cluster: Cluster) -> UsageAndQuota:
    """Return the user's usage, with the latest answers to the queries for share and quotas."""
    has_share = cluster.adapter_class.has(FairShare)
    return UsageAndQuota(
        *_hours(viewer, cluster),
        share=topics.SHARE.ask(viewer.user, cluster.id) if has_share else Answer(None),
        quotas=topics.QUOTAS.ask(viewer.user, cluster.id),
        interactive_command=_interactive_command(viewer, cluster),
    )


def _interactive_command(viewer: Viewer, cluster: Cluster) -> str:
    """Return the command that starts an interactive job, or an empty string if there is none."""
    identity = viewer.identities.get(cluster.id)
    options = JobOptions(
        account=identity.default_account if identity else "", time_limit_seconds=INTERACTIVE_SECONDS
    )
    try:
        return shell_commands.interactive_job(cluster.adapter_class, options)
    except Refused:  # the scheduler cannot take an account of that name
        return ""


def _hours(viewer: Viewer, cluster: Cluster) -> tuple[float, float]:
    """Return the core-hours and the GPU-hours of the user's jobs within `USAGE_PERIOD`."""
    now = timezone.now()
    own = viewer.visible().filter(viewer.own(), cluster=cluster.id)
    period = (now - USAGE_PERIOD, now)
    parts = [*periods.last_attempts(own, *period), periods.earlier_attempts(own, *period)]
    totals = [part.aggregate(**periods.HOURS_HELD) for part in parts]
    return sum(each["core_hours"] for each in totals), sum(each["gpu_hours"] for each in totals)
