from celery import shared_task

from jobs.active import actions, questions


@shared_task
def perform_operation(operation_id: int, cluster_id: str) -> None:
    actions.perform(operation_id, cluster_id)


@shared_task
def answer_inquiry(inquiry_id: int, topic: str) -> None:
    questions.BY_TOPIC[topic].answer(inquiry_id)
