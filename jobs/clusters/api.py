from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.clusters import access, health, inventory, registry
from jobs.clusters.models import Node
from jobs.clusters.room import Room, free_now
from jobs.pages.listing import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.records import NodeState, QueueRecord
from scheduler.reports import Opening, Reservation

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
    sees_details = access.sees_everyone_on(cluster, request.user)

    def describe(node: Node) -> Node:
        node.reason = node.reason if sees_details else ""  # it may name a user or a job
        return node

    return items(Node.objects.filter(cluster=cluster.id).order_by("name"), window, describe)


@router.get("clusters/{id}/queues", response=Items[QueueRecord])
def list_queues(request: UserRequest, id: str, window: Query[Window]) -> Any:
    [watched] = health.watch([registry.get(id, request.user)])
    return items(watched.status.queues, window)


class OutlookOut(Schema):
    free: list[Room] = Field(description="Free cores now, by queue and node features")
    openings: list[Opening] = Field(description="Where the scheduler works them out itself")
    reservations: list[Reservation]


@router.get("clusters/{id}/outlook", response=OutlookOut)
def get_outlook(request: UserRequest, id: str) -> Any:
    [watched] = health.watch([registry.get(id, request.user)])
    sees_details = access.sees_everyone_on(watched.cluster, request.user)
    outlook = inventory.outlook_of(watched.status, with_names=sees_details)
    free = free_now(Node.objects.filter(cluster=id), watched.status.queues, outlook.claims)
    return {"free": free, "openings": outlook.openings, "reservations": outlook.reservations}
