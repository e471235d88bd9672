"""The Celery tasks of Terminal. Each calls one service, in its user's turn."""

from collections.abc import Callable

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.terminal import closing, statuses
from jobs.terminal.models import Terminal

CLOSES = TaskQueue(per_user=2)
CHECKS = TaskQueue(per_user=1)


@shared_task(name=Task.CLOSE_TERMINAL.value)
def close_terminal(terminal_id: int) -> None:
    _run(CLOSES, closing.perform, terminal_id)


@shared_task(name=Task.CHECK_TERMINAL.value)
def check_terminal(terminal_id: int) -> None:
    _run(CHECKS, statuses.check, terminal_id)


def _run(queue: TaskQueue, service: Callable[[int], None], terminal_id: int) -> None:
    owner = Terminal.objects.filter(pk=terminal_id).values_list("owner", "cluster").first()
    queue.run_task(owner, lambda: service(terminal_id))
