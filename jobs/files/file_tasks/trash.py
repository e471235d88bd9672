"""Restores deleted files, and deletes them for good on request or when their time is up."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.files.file_tasks import requesting
from jobs.files.models import TRASH_KEPT_FOR, Action, DeletedItem, FileTask
from scheduler.model.errors import NotFound

GIVE_UP_AFTER = 10 * TRASH_KEPT_FOR


def of_user(user: User, cluster_id: str) -> QuerySet[DeletedItem]:
    return DeletedItem.objects.filter(owner=user, cluster=cluster_id).order_by("-deleted_at", "pk")


@transaction.atomic
def request(action: Action, chosen: QuerySet[DeletedItem], *, is_quiet: bool = False) -> FileTask:
    """Restore or purge items, which must be one user's on one cluster."""
    free = list(chosen.filter(busy_with=None).select_for_update())
    if not free:
        raise NotFound("That has been restored or deleted for good already.")
    task = FileTask(
        owner_id=free[0].owner_id,
        cluster=free[0].cluster,
        to_cluster=free[0].cluster,
        action=action,
        paths=[each.path for each in free],
        details={"kept": [each.kept for each in free]},
        is_dismissed=is_quiet,
    )
    requesting.start(task)
    for each in free:
        each.busy_with = task
    DeletedItem.objects.bulk_update(free, ["busy_with"], batch_size=500)
    return task


def purge_expired() -> None:
    now = timezone.now()
    # Its user has lost the cluster, or it cannot be deleted.
    DeletedItem.objects.filter(deleted_at__lt=now - GIVE_UP_AFTER).delete()
    expired = DeletedItem.objects.filter(deleted_at__lt=now - TRASH_KEPT_FOR, busy_with=None)
    for owner, cluster in set(expired.values_list("owner", "cluster")):
        if registry.find(cluster):
            request(Action.PURGE, expired.filter(owner=owner, cluster=cluster), is_quiet=True)
