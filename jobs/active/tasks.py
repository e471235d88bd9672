"""The Celery tasks of Active Jobs. Each calls one service, in its user's turn."""

from celery import shared_task

from jobs.active.actions import operation_worker
from jobs.active.models import Operation
from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue

OPERATIONS = TaskQueue(per_user=2, for_busy_users=4)


@shared_task(name=Task.PERFORM_OPERATION.value)
def perform_operation(operation_id: int, cluster_id: str) -> None:
    user = Operation.objects.filter(pk=operation_id).values_list("requested_by").first()
    OPERATIONS.run_task(
        (user, cluster_id), lambda: operation_worker.perform(operation_id, cluster_id)
    )
