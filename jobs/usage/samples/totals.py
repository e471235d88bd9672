"""Computes the capacity, allocation, usage and job counts of a cluster and of each queue."""

import math
import statistics
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import chain

import numpy as np
from django.db.models import Sum
from django.utils import timezone

from jobs.active.entries import periods
from jobs.active.models import EntryCount, QueueEntry, in_queue
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Node
from jobs.usage.samples import latest
from jobs.usage.series import Array, Series
from scheduler.adapters.shared.states import WAITING
from scheduler.model.records import NodeState
from scheduler.model.states import State

WHOLE_CLUSTER = ""
# For each resource: the fields of `Node` for its capacity and its allocation, and the field of
# `Sample` for its usage.
RESOURCES = {
    "cores": ("cpus", "cpus_allocated", "cpu_cores"),
    "memory": ("memory_bytes", "memory_allocated_bytes", "memory_bytes"),
    "gpus": ("gpus", "gpus_allocated", "gpus_busy"),
}
TOTALS = (
    *(f"{name}{part}" for name in RESOURCES for part in ("", "_allocated", "_used")),
    *("running", "waiting", "wait_seconds"),
)
WAIT_PERIOD = timedelta(hours=1)
MIN_MEASURED_SHARE = 0.9  # The share of a resource that must be measured for its usage to be given.


def measure(cluster: Cluster, nodes: list[Node], now: float, span: float) -> Series:
    """Return the current totals as a series of one point, with a key for each queue."""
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
    for position, queue in enumerate(queues):
        member = np.array([not queue or queue in node.queues for node in up], bool)
        sums = [_sums(*(column[member] for column in columns)) for columns in resources]
        wait = statistics.median(waits[queue]) if waits[queue] else math.nan
        waiting = sum(counts[queue, state] for state in WAITING)
        totals.mean[0, position] = [*chain(*sums), counts[queue, State.RUNNING], waiting, wait]
    return totals


def _sums(capacity: Array, allocated: Array, used: Array) -> list[float]:
    """Return the nodes' total capacity, allocation and usage, with NaN for what is not known."""
    total = float(np.nansum(capacity))
    used = np.where(capacity > 0, used, np.nan)  # a node of unknown size is not in the total
    is_measured = total and np.nansum(capacity[~np.isnan(used)]) >= MIN_MEASURED_SHARE * total
    return [
        total,
        math.nan if np.isnan(allocated).all() else float(np.nansum(allocated)),
        float(np.nansum(used)) if is_measured else math.nan,
    ]


def _counts(cluster: Cluster) -> Counter[tuple[str, str]]:
    """Count the active tasks by queue and state. A job waiting in several queues counts in each."""
    active = EntryCount.objects.filter(in_queue(), cluster=cluster.id, is_batch=False)
    counts: Counter[tuple[str, str]] = Counter()
    for queues, state, tasks in active.values_list("queue", "state").annotate(Sum("tasks")):
        for queue in {WHOLE_CLUSTER, *queues.split(",")}:
            counts[queue, state] += int(tasks)
    return counts


def _waits(cluster: Cluster) -> defaultdict[str, list[float]]:
    """Return, by queue, the seconds waited by each job that started within `WAIT_PERIOD`."""
    since = timezone.now() - WAIT_PERIOD
    begun = QueueEntry.objects.filter(cluster=cluster.id, started_at__gte=since)
    waits = defaultdict(list)
    for part in (periods.on_nodes_now(begun), periods.ended_since(begun, since)):
        for queue, submitted, started in part.values_list("queue", "submitted_at", "started_at"):
            if submitted and started:
                for name in {WHOLE_CLUSTER, queue}:
                    waits[name].append(max((started - submitted).total_seconds(), 0))
    return waits
