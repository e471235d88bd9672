"""The Celery tasks of Active Jobs. Each calls one service, within its user's limit."""

from celery import shared_task

from jobs.active.actions import operation_worker
from jobs.active.models import Operation
from jobs.background.limits import UserLimit
from jobs.background.sending import Task

OPERATIONS = UserLimit(2)


@shared_task(name=Task.PERFORM_OPERATION.value)
def perform_operation(operation_id: int, cluster_id: str) -> None:
    user = Operation.objects.filter(pk=operation_id).values_list("requested_by").first()
    OPERATIONS.run_task(
        (user, cluster_id), lambda: operation_worker.perform(operation_id, cluster_id)
    )
