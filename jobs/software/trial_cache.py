"""Asks a cluster's module system which modules it lacks, and keeps the answer for a minute."""

import hashlib
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.core.cache import cache

from jobs.clusters.connecting.connections import Connection
from scheduler.model.errors import ClusterError, TimedOut
from scheduler.software import module_trial
from scheduler.software.module_trial import TrialStep

KEPT_SECONDS = 60
REST_SECONDS = 300  # A module system that was too slow is not asked again for this long.


def find_missing(connection: Connection, user: User, steps: Sequence[TrialStep]) -> list[int]:
    """Return the indices of the steps whose module is missing, or none if there is no answer."""
    scope = f"module-trial:{user.pk}:{connection.cluster.id}"
    key = f"{scope}:{hashlib.sha256(ascii(steps).encode()).hexdigest()}"
    missing: list[int] | None = cache.get(key)
    if missing is not None or cache.get(f"{scope}:slow"):
        return missing or []
    try:
        missing = module_trial.find_missing(connection.transport.run, steps)
    except ClusterError as problem:
        if isinstance(problem, TimedOut):
            cache.set(f"{scope}:slow", 1, REST_SECONDS)
        return []
    cache.set(key, missing, KEPT_SECONDS)
    return missing
