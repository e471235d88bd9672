"""Keeps stored counts of the entries, so that a list need not count a million rows.

Entries are counted in blocks of consecutive keys. Code that changes entries marks their blocks as
stale in the same transaction, and the next poll counts those blocks again.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet, Sum

from jobs.active.models import EntryCount, QueueEntry, StaleCountBlock
from jobs.clusters.models import Identity
from jobs.clusters.polls import polling
from jobs.pages import changes
from jobs.prepared_queries import Prepared
from scheduler.chunks import in_chunks

BLOCK_SIZE = 8192
COUNTED_BY = [
    *("is_active", "is_batch", "is_task", "user", "group", "account", "queue"),
    *("state", "task_states", "obstacle"),
]


def mark_stale(rows: QuerySet[QueueEntry]) -> None:
    """Mark the blocks of these entries as stale."""
    mark_keys_stale(rows.values_list("cluster", "key"))


def mark_keys_stale(keys: Iterable[tuple[str, int]]) -> None:
    """Mark blocks as stale, given the cluster id and the key of each changed entry."""
    blocks = {(cluster_id, key // BLOCK_SIZE) for cluster_id, key in keys}
    StaleCountBlock.objects.bulk_create(
        StaleCountBlock(cluster=each, block=block) for each, block in blocks
    )


def are_current() -> bool:
    """Tell whether every change of an entry has been counted, and so has led to a new revision."""
    return not _a_stale_block()


def recount_stale(cluster_id: str) -> None:
    """Count the cluster's stale blocks again. The caller must hold its polling lease."""
    blocks = sorted(set(_stale_blocks(cluster_id)))
    owners: set[str] = set()
    for block in blocks:
        marks = StaleCountBlock.objects.filter(cluster=cluster_id)
        # A mark that is added while the block is being counted is kept for the next poll.
        seen = list(marks.filter(block=block).values_list("pk", flat=True)[:10_000])
        counted = _count(cluster_id, block)
        stored = EntryCount.objects.filter(cluster=cluster_id, block=block)
        if settings.SITE:
            owners |= _owners_of_differences(stored, counted)
        with transaction.atomic():
            stored.delete()
            EntryCount.objects.bulk_create(counted)
            marks.filter(pk__in=seen).delete()
    if blocks:
        polling.note_change(cluster_id)
        _announce_to_owners(cluster_id, owners)


def _owners_of_differences(stored: QuerySet[EntryCount], counted: list[EntryCount]) -> set[str]:
    fields = [*COUNTED_BY, "entries", "tasks"]
    differences = set(stored.values_list(*fields)) ^ set(map(attrgetter(*fields), counted))
    return {row[fields.index("user")] for row in differences}


def _announce_to_owners(cluster_id: str, names: set[str]) -> None:
    """Tell users of their own jobs, since not everyone hears of a whole cluster's changes."""
    # The jobs of a name that has had an earlier holder may be hidden from its present one.
    identities = Identity.objects.filter(cluster=cluster_id, held_since=None)
    for some in in_chunks(sorted(names)):
        for user_id in identities.filter(name__in=some).values_list("user", flat=True):
            changes.announce(changes.QUEUE, user=user_id)


@Prepared
def _a_stale_block() -> QuerySet[StaleCountBlock, int]:
    return StaleCountBlock.objects.values_list("block", flat=True)[:1]


@Prepared
def _stale_blocks(cluster_id: str) -> QuerySet[StaleCountBlock, int]:
    return StaleCountBlock.objects.filter(cluster=cluster_id).values_list("block", flat=True)


def _count(cluster_id: str, block: int) -> list[EntryCount]:
    totals = _totals(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE - 1)
    return [EntryCount(block=block, **each) for each in totals if each["cluster"] == cluster_id]


@Prepared
def _totals(first_key: int, last_key: int) -> QuerySet[Any, Any]:
    # All clusters are counted, or SQLite would use an index that begins with the cluster.
    rows = QueueEntry.with_batches.filter(key__range=(first_key, last_key))
    kinds = rows.annotate(is_task=Q(batch__isnull=False)).values("cluster", *COUNTED_BY)
    totals: QuerySet[Any, Any] = kinds.annotate(
        entries=Count("key"), tasks=Sum("task_count"), example=Min("reason")
    )
    return totals
