"""Deletes the ended jobs and the operations that are older than `HISTORY_DAYS`."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.active.entries import entry_counts
from jobs.active.models import ENDED_OR_NOTICED_AT, Operation, QueueEntry

DELETED_PER_CHUNK = 500


def kept_since() -> datetime:
    """Return the time from which ended jobs are kept."""
    return timezone.now() - timedelta(days=settings.HISTORY_DAYS)


def forget_old() -> None:
    cutoff = kept_since()
    old = QueueEntry.with_batches.alias(end=ENDED_OR_NOTICED_AT).filter(
        is_active__in=[False], end__lt=cutoff, is_listed=False
    )
    # A task is deleted together with its array, which may end much later than the task.
    tasks = QueueEntry.objects.filter(batch__in=old.values("key"))
    for part in (tasks, old.filter(batch=None)):
        while keys := list(part.values_list("key", flat=True)[:DELETED_PER_CHUNK]):
            rows = QueueEntry.with_batches.filter(key__in=keys)
            with transaction.atomic():
                entry_counts.mark_stale(rows)
                rows.only("key").delete()
    for operation in Operation.objects.filter(requested_at__lt=cutoff):
        operation.delete()
