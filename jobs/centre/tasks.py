"""The Celery task that reads a message of the day."""

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.centre import motd

READINGS = TaskQueue(per_user=1)


@shared_task(name=Task.READ_MOTD.value)
def read_motd(cluster_id: str) -> None:
    READINGS.run_task(cluster_id, lambda: motd.refresh(cluster_id))
