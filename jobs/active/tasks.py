from celery import shared_task

from jobs.active.actions import operations
from jobs.active.history import backfill
from jobs.active.models import Operation
from jobs.active.queries import topics
from jobs.background import in_turn

TOPICS = topics.BY_TOPIC | {backfill.PAST_JOBS.topic: backfill.PAST_JOBS}


@shared_task
def perform_operation(operation_id: int, cluster_id: str) -> None:
    user = Operation.objects.filter(pk=operation_id).values_list("requested_by").first()
    in_turn((user, cluster_id), lambda: operations.perform(operation_id, cluster_id), at_once=2)


@shared_task
def answer_inquiry(inquiry_id: int, topic: str) -> None:
    TOPICS[topic].answer(inquiry_id)
