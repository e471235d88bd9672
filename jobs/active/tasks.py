from celery import shared_task

from jobs.active import actions, inquiries


@shared_task
def perform_action(action_id: int) -> None:
    actions.perform(action_id)


@shared_task
def answer_inquiry(inquiry_id: int) -> None:
    inquiries.answer(inquiry_id)
