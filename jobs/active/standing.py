"""What one user has used of a cluster, and what they have left."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from jobs.active import periods, questions
from jobs.active.inquiries import Answer
from jobs.active.viewer import Viewer
from jobs.clusters.config import Cluster
from scheduler.adapters.declarations import Ability
from scheduler.records import Facts
from scheduler.requests import JobOptions
from scheduler.workspace.quota import Quota

LAST = timedelta(days=30)
INTERACTIVE_SECONDS = 3600


@dataclass(frozen=True)
class Standing:
    core_hours: float  # by the jobs in History and in the queue, within `LAST`
    gpu_hours: float
    share: Answer[Facts]
    quotas: Answer[tuple[Quota, ...]]
    interactive_command: str

    @property
    def is_pending(self) -> bool:
        return self.share.is_pending or self.quotas.is_pending


def of(viewer: Viewer, cluster: Cluster) -> Standing:
    adapter, identity = cluster.adapter_class, viewer.identities.get(cluster.id)
    has_share = Ability.FAIR_SHARE in adapter.abilities
    options = JobOptions(
        account=identity.default_account if identity else "", time_limit_seconds=INTERACTIVE_SECONDS
    )
    return Standing(
        *_hours(viewer, cluster),
        share=questions.SHARE.ask(viewer.user, cluster.id) if has_share else Answer(None),
        quotas=questions.QUOTAS.ask(viewer.user, cluster.id),
        interactive_command=adapter.interactive_command(options),
    )


def _hours(viewer: Viewer, cluster: Cluster) -> tuple[float, float]:
    now = timezone.now()
    own = viewer.visible().filter(viewer.own(), cluster=cluster.id)
    cores = gpus = 0.0
    for hours, cpu_count, gpu_count in periods.hours_held(own, now - LAST, now, "cpus", "gpus"):
        cores += hours * (cpu_count or 0)
        gpus += hours * (gpu_count or 0)
    return cores, gpus
