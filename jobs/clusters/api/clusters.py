"""The API's routes that list clusters and their nodes, queues and outlook."""

from datetime import datetime
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from ninja import Field, Query, Router, Schema

from jobs.clusters.config import registry
from jobs.clusters.models import Node
from jobs.clusters.status import data_age
from jobs.clusters.status.free_resources import Room, free_now
from jobs.clusters.users import visibility
from jobs.clusters.users.visibility import Visibility
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.records import NodeState, QueueRecord
from scheduler.model.reports import Opening, Reservation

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


def _describe(user: User, each: data_age.Health) -> ClusterOut:
    return ClusterOut(
        id=each.cluster.id,
        title=each.cluster.title,
        scheduler=each.cluster.scheduler,
        reachable=each.status.reachable,
        polled_at=each.status.polled_at,
        problem=visibility.for_user(each.cluster, user, each.status).problem,
    )


@router.get("clusters", response=Items[ClusterOut])
def list_clusters(request: UserRequest, window: Query[Window]) -> Any:
    healths = data_age.watch(registry.usable_by(request.user))
    return items(healths, window, partial(_describe, request.user))


def _watch(request: UserRequest, cluster_id: str) -> Visibility:
    [watched] = data_age.watch([registry.get(cluster_id, request.user)])
    return visibility.for_user(watched.cluster, request.user, watched.status)


@router.get("clusters/{id}/nodes", response=Items[NodeOut])
def list_nodes(request: UserRequest, id: str, window: Query[Window]) -> Any:
    visible = _watch(request, id)

    def describe(node: Node) -> Node:
        # The reason may name a user or a job.
        node.reason = node.reason if visible.shows_everyone else ""
        return node

    return items(visible.nodes.order_by("name"), window, describe)


@router.get("clusters/{id}/queues", response=Items[QueueRecord])
def list_queues(request: UserRequest, id: str, window: Query[Window]) -> Any:
    return items(_watch(request, id).queues, window)


class OutlookOut(Schema):
    free: list[Room] = Field(description="Free cores now, by queue and node features")
    openings: list[Opening] = Field(description="Where the scheduler works them out itself")
    reservations: list[Reservation]


@router.get("clusters/{id}/outlook", response=OutlookOut)
def get_outlook(request: UserRequest, id: str) -> Any:
    visible = _watch(request, id)
    outlook = visible.outlook
    free = free_now(visible.nodes, visible.queues, outlook.claims)
    return {"free": free, "openings": outlook.openings, "reservations": outlook.reservations}
