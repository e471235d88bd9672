from celery import shared_task

from jobs.active import actions


@shared_task
def perform_action(action_id: int) -> None:
    actions.perform(action_id)
