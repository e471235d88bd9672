"""A site's polling account must see everyone's jobs, or running jobs would seem to have ended."""

import time

from jobs.clusters.config import Cluster
from scheduler.adapters.base import Adapter
from scheduler.errors import Refused

TRUSTED_FOR_SECONDS = 60
_confirmed_until: dict[str, float] = {}


def require(cluster: Cluster, adapter: Adapter) -> None:
    if time.monotonic() >= _confirmed_until.get(cluster.id, 0):
        confirm(cluster, adapter)
        _confirmed_until[cluster.id] = time.monotonic() + TRUSTED_FOR_SECONDS


def confirm(cluster: Cluster, adapter: Adapter) -> None:
    if reason := adapter.why_jobs_are_hidden(cluster.poll_user or ""):
        raise Refused(f"The polling account cannot see other users' jobs: {reason}")
