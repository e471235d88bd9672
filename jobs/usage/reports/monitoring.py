"""Uses a site's own monitoring: reads nodes' history from Prometheus, and links to dashboards."""

import hashlib
import math
import re
from collections.abc import Sequence
from operator import attrgetter
from urllib.parse import quote

from django.core.cache import cache

from jobs.clusters.config.cluster_config import Cluster
from jobs.usage.samples import sampling
from jobs.usage.series import Series
from scheduler.model.errors import Unreachable

POINTS = 240
MIN_STEP_SECONDS = 2
CACHE_SECONDS = 60


def node_history(cluster: Cluster, nodes: Sequence[str], start: float, end: float) -> Series | str:
    """Return the nodes' history from Prometheus, or the reason as text if it does not answer.

    The series is empty if the cluster has no Prometheus.
    """
    if not cluster.usage.prometheus or not nodes:
        return Series.joined([], nodes)
    step = max(math.ceil((end - start) / POINTS), MIN_STEP_SECONDS)
    start, end = math.ceil(start / step) * step, end // step * step
    key = hashlib.sha256(repr((cluster.id, nodes, start, end)).encode()).hexdigest()
    found: Series | str | None = cache.get(key)
    if found is None:
        try:
            samples = sampling.source_of(cluster).history(nodes, start, max(start, end), step)
            parts = [Series.of_samples(samples, attrgetter("node"))] if samples else []
            found = Series.joined(parts, nodes)
        except Unreachable as problem:
            found = str(problem)
        cache.set(key, found, CACHE_SECONDS)
    return found


def links(cluster: Cluster, node: str, start: float, end: float) -> list[tuple[str, str]]:
    """Return the title and the URL of each of the site's dashboards, for a node and a time."""
    values = {"node": quote(node, safe=""), "start": int(start), "end": math.ceil(end)}
    values |= {f"{name}_ms": f"{values[name]}000" for name in ("start", "end")}
    return [
        (title, re.sub(r"\{(\w+)\}", lambda found: str(values[found[1]]), address))
        for title, address in cluster.usage.links.items()
    ]
