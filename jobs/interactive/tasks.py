"""The Celery tasks of Apps. Each calls one service."""

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking, notices

CHECKS = TaskQueue(per_user=2, for_busy_users=4)


@shared_task(name=Task.CHECK_APP_SESSION.value)
def check_app_session(session_id: int) -> None:
    sessions = AppSession.objects.filter(pk=session_id)
    owner = sessions.values_list("job__owner", "job__cluster").first()
    CHECKS.run_task(owner, lambda: checking.check(session_id))


@shared_task(name=Task.MAIL_APP_NOTICES.value)
def mail_app_notices() -> None:
    notices.send_mails()
