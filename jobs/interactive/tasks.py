"""The Celery tasks of Apps. Each calls one service."""

from celery import shared_task

from jobs.background.limits import UserLimit
from jobs.background.sending import Task
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking, notices

CHECKS = UserLimit(2)


@shared_task(name=Task.CHECK_APP_SESSION.value)
def check_app_session(session_id: int) -> None:
    sessions = AppSession.objects.filter(pk=session_id)
    owner = sessions.values_list("job__owner", "job__cluster").first()
    CHECKS.run_task(owner, lambda: checking.check(session_id))


@shared_task(name=Task.MAIL_APP_NOTICES.value)
def mail_app_notices() -> None:
    notices.send_mails()
