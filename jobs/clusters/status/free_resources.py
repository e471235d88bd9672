"""Works out which cores are free on a cluster now, and for how long."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from jobs.clusters.models import Node
from scheduler.model.records import NodeState
from scheduler.model.reports import NodeClaim
from scheduler.notation import hostlists

IN_SERVICE = (NodeState.IDLE, NodeState.MIXED)


# The name of this class is that of a schema in openapi.json.
@dataclass(frozen=True)
class Room:
    """Free cores on nodes of one kind. A node that is in several queues counts in each."""

    queue: str
    features: tuple[str, ...]
    nodes: int
    idle_nodes: int
    cpus: int
    most_cpus: int  # The most free cores on one node.
    most_memory_bytes: int | None  # The most free memory on one node.
    gpus: int
    # The longest job that all these nodes could take, or None if there is no limit.
    seconds: int | None
    # Whether a reservation or a waiting job, and not the queue's limit, sets `seconds`.
    is_claimed: bool


@dataclass(frozen=True)
class Totals:
    """A cluster's cores and GPUs, and how many of them a job could have now."""

    cpus: int
    free_cpus: int
    gpus: int
    free_gpus: int


def totals(
    nodes: Sequence[Node], queues: Sequence[Mapping[str, Any]], claims: Iterable[NodeClaim]
) -> Totals:
    """Sum up what `free_now` finds, but count a node that is in several queues only once."""
    open_queues = {each["name"] for each in queues if each["is_open"]}
    offered = (node for node in nodes if not queues or open_queues.intersection(node.queues))
    free = free_now(offered, [], claims)
    return Totals(
        cpus=sum(node.cpus for node in nodes),
        free_cpus=sum(each.cpus for each in free),
        gpus=sum(node.gpus for node in nodes),
        free_gpus=sum(each.gpus for each in free),
    )


def free_now(
    nodes: Iterable[Node], queues: Sequence[Mapping[str, Any]], claims: Iterable[NodeClaim]
) -> list[Room]:
    """Return the free cores, grouped by queue, node features and how long they stay free."""
    now = timezone.now()
    taken_at = _first_claims(claims, now)
    limits = {each["name"]: each["time_limit_seconds"] for each in queues if each["is_open"]}
    groups = defaultdict(list)
    for node in nodes:
        left = taken_at[node.name] - now if node.name in taken_at else None
        if _has_free_cores(node) and (left is None or left >= timedelta(minutes=1)):
            claimed = None if left is None else left // timedelta(minutes=1) * 60
            for queue in [each for each in node.queues if each in limits] if queues else [""]:
                limit = limits.get(queue)
                seconds = min(filter(None, (claimed, limit)), default=None)
                groups[queue, tuple(sorted(node.features)), seconds, seconds != limit].append(node)
    free = [_sum_up(*key, members) for key, members in groups.items()]
    return sorted(free, key=lambda each: (each.queue, each.features, -(each.seconds or 2**62)))


def _first_claims(claims: Iterable[NodeClaim], now: datetime) -> dict[str, datetime]:
    """Return, for each node, when the first reservation or waiting job takes it."""
    coming = [each for each in claims if each.ends_at is None or each.ends_at > now]
    latest_first = sorted(coming, key=lambda each: each.starts_at, reverse=True)
    return {node: each.starts_at for each in latest_first for node in hostlists.expand(each.nodes)}


def _has_free_cores(node: Node) -> bool:
    return node.state in IN_SERVICE and node.cpus > node.cpus_allocated and _free_memory(node) != 0


def _free_memory(node: Node) -> int | None:
    if not node.memory_bytes or node.memory_allocated_bytes is None:
        return None
    return max(node.memory_bytes - node.memory_allocated_bytes, 0)


def _sum_up(
    queue: str, features: tuple[str, ...], seconds: int | None, is_claimed: bool, nodes: list[Node]
) -> Room:
    cores = [node.cpus - node.cpus_allocated for node in nodes]
    return Room(
        queue=queue,
        features=features,
        nodes=len(nodes),
        idle_nodes=sum(node.cpus_allocated == 0 for node in nodes),
        cpus=sum(cores),
        most_cpus=max(cores),
        most_memory_bytes=max(filter(None, map(_free_memory, nodes)), default=None),
        gpus=sum(max(node.gpus - node.gpus_allocated, 0) for node in nodes),
        seconds=seconds,
        is_claimed=is_claimed,
    )
