"""The Celery task of In use."""

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.in_use import checking

CHECKS = TaskQueue(per_user=1)


@shared_task(name=Task.CHECK_ACTIVITY.value)
def check_activity(*check_ids: int) -> None:
    found = filter(None, map(checking.item_of, check_ids))
    rows = [(each.check.pk, each.owner.pk, each.cluster.id) for each in found]
    CHECKS.run_each(checking.perform, rows)
