"""Keeps a copy of each cluster's nodes and queues."""

import logging
from dataclasses import asdict, fields
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from jobs.clusters.config import Cluster
from jobs.clusters.models import ClusterStatus, Node
from scheduler.adapters.base import Adapter
from scheduler.errors import ClusterError
from scheduler.records import NodeRecord

logger = logging.getLogger(__name__)

POLLS_BETWEEN = 3
NODE_FACTS = [field.name for field in fields(NodeRecord) if field.name != "name"]


def refresh_if_stale(cluster: Cluster, adapter: Adapter) -> None:
    now = timezone.now()
    status = ClusterStatus.objects.filter(cluster=cluster.id)
    max_age = timedelta(seconds=POLLS_BETWEEN * cluster.poll_interval)
    if status.filter(inventory_at__gt=now - max_age).exists():
        return
    try:
        nodes, queues = adapter.list_nodes(), adapter.list_queues()
    except ClusterError as problem:
        # Some sites hide their nodes. The jobs were listed, so the poll stands.
        logger.info("The nodes of %s cannot be listed: %s", cluster.title, problem)
        return
    with transaction.atomic():
        stored = Node.objects.filter(cluster=cluster.id)
        gone = set(stored.values_list("name", flat=True)) - {node.name for node in nodes}
        stored.filter(name__in=gone).delete()
        Node.objects.bulk_create(
            [Node(cluster=cluster.id, **asdict(node)) for node in nodes],
            update_conflicts=True,
            unique_fields=["cluster", "name"],
            update_fields=NODE_FACTS,
        )
        status.update(inventory_at=now, queues=[asdict(queue) for queue in queues])
