"""The Celery tasks of Terminal. Each calls one service, within its user's limit."""

from collections.abc import Callable

from celery import shared_task

from jobs.background.limits import UserLimit
from jobs.background.sending import Task
from jobs.terminal import closing, statuses
from jobs.terminal.models import Terminal

CLOSES = UserLimit(2)
CHECKS = UserLimit(1)


@shared_task(name=Task.CLOSE_TERMINAL.value)
def close_terminal(terminal_id: int) -> None:
    _run(CLOSES, closing.perform, terminal_id)


@shared_task(name=Task.CHECK_TERMINAL.value)
def check_terminal(terminal_id: int) -> None:
    _run(CHECKS, statuses.check, terminal_id)


def _run(limit: UserLimit, service: Callable[[int], None], terminal_id: int) -> None:
    owner = Terminal.objects.filter(pk=terminal_id).values_list("owner", "cluster").first()
    limit.run_task(owner, lambda: service(terminal_id))
