"""What a cluster, and each of its queues, has, has given out, and really uses."""

import math
import statistics
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import chain

import numpy as np
from django.db.models import Sum
from django.utils import timezone

from jobs.active.entries import periods
from jobs.active.models import Census, QueueEntry, in_queue
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Node
from jobs.usage.samples import latest
from jobs.usage.series import Array, Series
from scheduler.adapters.standing import WAITING
from scheduler.model.records import NodeState
from scheduler.model.states import State

WHOLE_CLUSTER = ""
# By resource: the node's fields for what it has and has given out, and the sample's for its use.
RESOURCES = {
    "cores": ("cpus", "cpus_allocated", "cpu_cores"),
    "memory": ("memory_bytes", "memory_allocated_bytes", "memory_bytes"),
    "gpus": ("gpus", "gpus_allocated", "gpus_busy"),
}
TOTALS = (
    *(f"{name}{part}" for name in RESOURCES for part in ("", "_allocated", "_used")),
    *("running", "waiting", "wait_seconds"),
)
WAITS_OF_LAST = timedelta(hours=1)
LEAST_MEASURED = 0.9  # of a resource, for its use to be stated at all


def measure(cluster: Cluster, nodes: list[Node], now: float, span: float) -> Series:
    queues = [WHOLE_CLUSTER, *sorted({queue for node in nodes for queue in node.queues})]
    totals = Series.blank(queues, TOTALS, np.array([now]), np.array([span]))
    up = [node for node in nodes if node.state != NodeState.DOWN]
    used = latest.read(cluster.id, [node.name for node in up], now)
    resources = [
        (
            *(np.array([getattr(node, field) for node in up], float) for field in fields),
            used.of(use),
        )
        for *fields, use in RESOURCES.values()
    ]
    counts, waits = _counts(cluster), _waits(cluster)
    for place, queue in enumerate(queues):
        member = np.array([not queue or queue in node.queues for node in up], bool)
        sums = [_sums(*(column[member] for column in columns)) for columns in resources]
        wait = statistics.median(waits[queue]) if waits[queue] else math.nan
        waiting = sum(counts[queue, state] for state in WAITING)
        totals.mean[0, place] = [*chain(*sums), counts[queue, State.RUNNING], waiting, wait]
    return totals


def _sums(capacity: Array, allocated: Array, used: Array) -> list[float]:
    total = float(np.nansum(capacity))
    used = np.where(capacity > 0, used, np.nan)  # a node of unknown size is not in the total
    is_measured = total and np.nansum(capacity[~np.isnan(used)]) >= LEAST_MEASURED * total
    return [
        total,
        math.nan if np.isnan(allocated).all() else float(np.nansum(allocated)),
        float(np.nansum(used)) if is_measured else math.nan,
    ]


def _counts(cluster: Cluster) -> Counter[tuple[str, str]]:
    """A job that waits in several queues counts in each."""
    active = Census.objects.filter(in_queue(), cluster=cluster.id, is_batch=False)
    counts: Counter[tuple[str, str]] = Counter()
    for queues, state, tasks in active.values_list("queue", "state").annotate(Sum("tasks")):
        for queue in {WHOLE_CLUSTER, *queues.split(",")}:
            counts[queue, state] += int(tasks)
    return counts


def _waits(cluster: Cluster) -> defaultdict[str, list[float]]:
    since = timezone.now() - WAITS_OF_LAST
    begun = QueueEntry.objects.filter(cluster=cluster.id, started_at__gte=since)
    waits = defaultdict(list)
    for part in (periods.started(begun), periods.ended_since(begun, since)):
        for queue, submitted, started in part.values_list("queue", "submitted_at", "started_at"):
            if submitted and started:
                for name in {WHOLE_CLUSTER, queue}:
                    waits[name].append(max((started - submitted).total_seconds(), 0))
    return waits
