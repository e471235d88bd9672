"""The Celery tasks of Files. Each calls one service."""

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.files.file_tasks import worker
from jobs.files.models import FileTask, Upload
from jobs.files.transfers import uploads

# A check mostly waits for its file task to end, so many can be under way.
CHECKS = TaskQueue(per_user=3, for_busy_users=12)
# A copy between clusters holds its thread, and a channel at each end, for as long as it lasts.
COPIES_BETWEEN_CLUSTERS = TaskQueue(per_user=1)


@shared_task(name=Task.ADVANCE_FILE_TASK.value)
def advance_file_task(task_id: int) -> None:
    if task := FileTask.objects.filter(pk=task_id).defer("paths", "details").first():
        if worker.is_between_clusters(task):
            COPIES_BETWEEN_CLUSTERS.run_task(task.owner_id, lambda: worker.advance(task_id))
        else:
            CHECKS.run_task((task.owner_id, task.cluster), lambda: worker.advance(task_id))


@shared_task(name=Task.DISCARD_UPLOAD.value)
def discard_upload(upload_id: int) -> None:
    owner = Upload.objects.filter(pk=upload_id).values_list("owner", "cluster").first()
    CHECKS.run_task(owner, lambda: uploads.discard_expired(upload_id))
