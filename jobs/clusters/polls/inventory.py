"""Keeps the database's copy of each cluster's nodes, queues and outlook."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus, Node
from jobs.clusters.polls import polling
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import ClusterOutlook, Inventory
from scheduler.model.errors import ClusterError
from scheduler.model.records import NodeRecord
from scheduler.model.reports import Outlook

logger = logging.getLogger(__name__)

POLLS_BETWEEN_REFRESHES = 3
OUTLOOK_MAX_AGE = timedelta(minutes=2)
NODE_FIELDS = [field.name for field in fields(NodeRecord) if field.name != "name"]

_outlook = TypeAdapter(Outlook)


def is_stale(cluster: Cluster) -> bool:
    now = timezone.now()
    max_age = timedelta(seconds=POLLS_BETWEEN_REFRESHES * cluster.poll_interval)
    read_at = polling.status_of(cluster.id).inventory_at
    return read_at is None or not now - max_age <= read_at <= now


def refresh(cluster: Cluster, adapter: Adapter) -> None:
    now = timezone.now()
    status = ClusterStatus.objects.filter(cluster=cluster.id)
    with suppress(ClusterError):
        _refresh_outlook(status, adapter)
    if (inventory := adapter.get(Inventory)) is None:
        status.update(queues=[], choices={"features": []}, inventory_at=now)
        _store(cluster, ())
        return
    try:
        status.update(queues=[asdict(queue) for queue in inventory.list_queues()])
        nodes = inventory.list_nodes()
        features = sorted({feature for node in nodes for feature in node.features})
        status.update(choices={"features": features, **inventory.list_choices()})
    except ClusterError as problem:
        # Some sites hide their nodes. The jobs were listed, so the poll still counts as successful.
        logger.info("The nodes of %s cannot be listed: %s", cluster.title, problem)
        return
    _store(cluster, nodes)
    status.update(inventory_at=now)


def outlook_of(status: ClusterStatus) -> Outlook:
    return _outlook.validate_python(status.outlook or {})


def _refresh_outlook(status: QuerySet[ClusterStatus], adapter: Adapter) -> None:
    now = timezone.now()
    is_fresh = status.filter(outlook_at__range=(now - OUTLOOK_MAX_AGE, now)).exists()
    if adapter.has(ClusterOutlook) and not is_fresh:
        status.update(outlook=asdict(adapter.require(ClusterOutlook).outlook()), outlook_at=now)


def _store(cluster: Cluster, nodes: Sequence[NodeRecord]) -> None:
    """Make the stored nodes equal to `nodes`, writing only the rows that differ."""
    stored = Node.objects.filter(cluster=cluster.id)
    before = {row["name"]: row for row in stored.values("name", *NODE_FIELDS)}
    after = {
        node.name: asdict(node) | {"queues": list(node.queues), "features": list(node.features)}
        for node in nodes
    }
    changed = [row for name, row in after.items() if row != before.get(name)]
    with transaction.atomic():
        stored.filter(name__in=before.keys() - after.keys()).delete()
        Node.objects.bulk_create(
            [Node(cluster=cluster.id, **row) for row in changed],
            update_conflicts=True,
            unique_fields=["cluster", "name"],
            update_fields=NODE_FIELDS,
        )
