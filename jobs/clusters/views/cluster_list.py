"""The Clusters page, which has a card with each cluster's totals and queues."""

from django.conf import settings
from django.db.models import Count, Q, Sum
from django.http import HttpResponse

from jobs.clusters.config import registry
from jobs.clusters.models import Node
from jobs.clusters.status import data_age
from jobs.clusters.users import visibility
from jobs.pages.responses import UserRequest, page_or_fragment
from scheduler.model.records import NodeState

RESOURCES = [
    "cpus",
    "cpus_allocated",
    "memory_bytes",
    "memory_allocated_bytes",
    "gpus",
    "gpus_allocated",
]


def clusters(request: UserRequest) -> HttpResponse:
    healths = data_age.watch(registry.usable_by(request.user))
    unavailable = Q(state__in=[NodeState.DOWN, NodeState.DRAINING, NodeState.DRAINED])
    totals = {
        row["cluster"]: row
        for row in Node.objects.values("cluster").annotate(
            nodes=Count("pk"),
            unavailable=Count("pk", filter=unavailable),
            **{f"total_{name}": Sum(name) for name in RESOURCES},
        )
    }
    cards = []
    for each in healths:
        visible = visibility.for_user(each.cluster, request.user, each.status)
        rule = visibility.for_ordinary_users(each.cluster, each.status) if settings.SITE else None
        cards.append((each, visible, visible.shows_nodes and totals.get(each.cluster.id), rule))
    return page_or_fragment(request, "clusters/list", {"cards": cards, "healths": healths})
