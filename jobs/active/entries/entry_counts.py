"""How many entries there are of each kind, so that a list need not count a million.

Entries are counted in blocks of keys. Whoever changes some marks their blocks in the same
transaction, and the next poll counts those again.
"""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet, Sum

from jobs.active.models import Census, QueueEntry, Recount
from jobs.clusters.polls import polling

BLOCK = 8192
KINDS = [
    *("is_active", "is_batch", "is_task", "user", "group", "account", "queue"),
    *("state", "task_states", "obstacle"),
]


def mark(rows: QuerySet[QueueEntry]) -> None:
    mark_keys(rows.values_list("cluster", "key"))


def mark_keys(places: Iterable[tuple[str, int]]) -> None:
    blocks = {(cluster_id, key // BLOCK) for cluster_id, key in places}
    Recount.objects.bulk_create(Recount(cluster=each, block=block) for each, block in blocks)


def take(cluster_id: str) -> None:
    """Within the cluster's turn to poll."""
    marks = Recount.objects.filter(cluster=cluster_id)
    blocks = sorted(set(marks.values_list("block", flat=True)))
    for block in blocks:
        # One that is made while the block is counted stays, for the next time.
        seen = list(marks.filter(block=block).values_list("pk", flat=True)[:10_000])
        counted = _count(cluster_id, block)
        with transaction.atomic():
            Census.objects.filter(cluster=cluster_id, block=block).delete()
            Census.objects.bulk_create(counted)
            marks.filter(pk__in=seen).delete()
    if blocks:
        polling.note_change(cluster_id)


def _count(cluster_id: str, block: int) -> list[Census]:
    # Of all clusters, or SQLite would go by an index that begins with the cluster.
    rows = QueueEntry.with_batches.filter(key__range=(block * BLOCK, (block + 1) * BLOCK - 1))
    kinds = rows.annotate(is_task=Q(batch__isnull=False)).values("cluster", *KINDS)
    totals = kinds.annotate(entries=Count("key"), tasks=Sum("task_count"), example=Min("reason"))
    return [Census(block=block, **each) for each in totals if each["cluster"] == cluster_id]
