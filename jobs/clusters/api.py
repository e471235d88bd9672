from datetime import datetime
from typing import Any

from ninja import Query, Router, Schema

from jobs.clusters import access, health, registry
from jobs.clusters.models import Node
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.records import NodeState

router = Router(tags=["clusters"])


class ClusterOut(Schema):
    id: str
    title: str
    scheduler: str
    reachable: bool
    polled_at: datetime | None
    problem: str


class NodeOut(Schema):
    name: str
    state: NodeState
    reason: str
    queues: list[str]
    features: list[str]
    cpus: int
    cpus_allocated: int
    memory_bytes: int | None
    gpus: int


def _describe(each: health.Health) -> ClusterOut:
    return ClusterOut(
        id=each.cluster.id,
        title=each.cluster.title,
        scheduler=each.cluster.scheduler,
        reachable=each.status.reachable,
        polled_at=each.status.polled_at,
        problem=each.status.problem,
    )


@router.get("clusters", response=Items[ClusterOut])
def list_clusters(request: UserRequest, window: Query[Window]) -> Any:
    return items(health.watch(registry.usable_by(request.user)), window, _describe)


@router.get("clusters/{id}/nodes", response=Items[NodeOut])
def list_nodes(request: UserRequest, id: str, window: Query[Window]) -> Any:
    cluster = registry.get(id, request.user)
    health.watch([cluster])
    sees_details = cluster.visibility == "all" or access.is_admin(request.user)

    def describe(node: Node) -> Node:
        node.reason = node.reason if sees_details else ""  # it may name a user or a job
        return node

    return items(Node.objects.filter(cluster=cluster.id).order_by("name"), window, describe)
